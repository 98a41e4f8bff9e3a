/* What a library for `spillway emulate --kernels` exports. spillway/emu_cuda.h writes it for you.
 */
#ifndef SPILLWAY_EMU_H
#define SPILLWAY_EMU_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct spw_emu_param {
    size_t offset, size;
};

struct spw_emu_kernel {
    const char *name;
    void (*thread)(void **params); /* runs once for each CUDA thread */
    size_t param_count;
    const struct spw_emu_param *params;
};

/* Ends at a NULL name. */
extern const struct spw_emu_kernel spw_emu_kernels[];

struct spw_emu_dim {
    unsigned x, y, z;
};

/* The CUDA thread that is running. The emulator fills it in. */
struct spw_emu_thread {
    struct spw_emu_dim thread_index, block_index, block_size, grid_size;

    /* The library's thread-local storage, which serves as shared memory. */
    uintptr_t shared_start;
    size_t shared_size;

    /* Waits for the whole block. */
    void (*barrier)(void);

    /* Waits for the lanes in the mask. Gives each one's value, and the mask of those that gave one.
     */
    uint32_t (*exchange)(uint32_t mask, uint64_t value, uint64_t values[32]);
};

/* Optional. Returns a variable in the library's thread-local storage. */
struct spw_emu_thread *spw_emu_this_thread(void);

#ifdef __cplusplus
}
#endif

#endif
