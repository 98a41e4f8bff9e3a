/* What a training or prediction runs with: a context, a stream, the kernels, and paged memory. */
#ifndef SPW_KERNELS_SESSION_H
#define SPW_KERNELS_SESSION_H

#include "kernels/trees.h"
#include "lib/driver/context.h"
#include "lib/driver/gpu.h"

enum { SPW_SESSION_BUFFERS = 16 };

struct spw_session {
    struct spw_gpu gpu;
    CUmodule module;
    CUstream stream;
    size_t chunk_bytes;
#define SPW_KERNEL_FIELD(name) CUfunction name;
    SPW_TREE_KERNELS(SPW_KERNEL_FIELD)
#undef SPW_KERNEL_FIELD
    void *buffers[SPW_SESSION_BUFFERS];
    size_t buffer_count;
};

struct spw_grid {
    size_t x, y, z;
    unsigned threads;
};

/* Runs a job on GPU 0, waits for its work, and frees its buffers. */
spw_status spw_session_run(spw_status (*job)(struct spw_session *, void *), void *argument);

/* Paged memory that lasts as long as the session. `pointer` is the address of any pointer. */
spw_status spw_session_allocate(struct spw_session *session, void *pointer, size_t bytes);

/* These return once the host memory is done with. */
spw_status spw_session_upload(struct spw_session *session, void *to, const void *from,
                              size_t bytes);
spw_status spw_session_download(struct spw_session *session, void *to, const void *from,
                                size_t bytes);

spw_status spw_session_launch(struct spw_session *session, CUfunction kernel, struct spw_grid grid,
                              void **arguments);

/* Takes the addresses of the kernel's arguments. */
#define SPW_LAUNCH(session, kernel, grid, ...)                                                     \
    spw_session_launch(session, (session)->kernel, grid, (void *[]){__VA_ARGS__})

/* Zeroes whole words, under a lease of its own. */
spw_status spw_session_clear(struct spw_session *session, void *address, size_t bytes);

/* Releases a lease, and returns the first failure of the work under it and of the release. */
spw_status spw_session_release(spw_lease lease, spw_status status);

static inline size_t spw_divide_up(size_t count, size_t unit)
{
    return (count + unit - 1) / unit;
}

/* A thread for each of `count` items, by y and z. */
static inline struct spw_grid spw_grid_over(size_t count, size_t y, size_t z)
{
    return (struct spw_grid){spw_divide_up(count, SPW_BLOCK_THREADS), y, z, SPW_BLOCK_THREADS};
}

#endif
