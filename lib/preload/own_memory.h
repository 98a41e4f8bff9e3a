/* The device memory that the program has made with cuMemCreate. It is counted, and not paged. */
#ifndef SPW_PRELOAD_OWN_MEMORY_H
#define SPW_PRELOAD_OWN_MEMORY_H

#include <stdint.h>

/* With the runtime's lock. */
uint64_t spw_own_memory_bytes(int gpu);

/* Over all GPUs. */
uint64_t spw_own_memory_peak(void);

#endif
