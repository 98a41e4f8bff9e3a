/* What the virtual memory calls have left outstanding. */
#ifndef SPW_EMULATOR_VMM_H
#define SPW_EMULATOR_VMM_H

#include <stddef.h>

size_t emu_handle_count(void);
size_t emu_reservation_count(void);

#endif
