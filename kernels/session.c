#include "kernels/session.h"

#include <string.h>

enum { MOST_CLEAR_THREADS = 1 << 16 };

/* trees.cu, as nvcc built it. */
extern const unsigned long long trees_fatbin[];

static spw_status load(struct spw_session *session)
{
    CUmodule module;
    CUstream stream;

    SPW_TRY(SPW_CUDA(ModuleLoadData, &module, trees_fatbin));
    session->module = module;
#define FIND(name) SPW_TRY(SPW_CUDA(ModuleGetFunction, &session->name, module, "spw_trees_" #name));
    SPW_TREE_KERNELS(FIND)
#undef FIND
    SPW_TRY(SPW_CUDA(StreamCreate, &stream, CU_STREAM_NON_BLOCKING));
    session->stream = stream;
    return SPW_OK;
}

static spw_status run_in_context(struct spw_session *session,
                                 spw_status (*job)(struct spw_session *, void *), void *argument)
{
    spw_status status = load(session);

    if (status == SPW_OK)
        status = job(session, argument);
    if (status == SPW_OK)
        status = SPW_CUDA(StreamSynchronize, session->stream);

    /* Cleaning up may fail for the same reason, and must not replace the message. */
    char message[1024];

    strncpy(message, spw_last_error(), sizeof message - 1);
    message[sizeof message - 1] = '\0';
    while (session->buffer_count > 0)
        spw_free(session->buffers[--session->buffer_count]);
    if (session->stream) {
        spw_cuda.StreamSynchronize(session->stream);
        spw_cuda.StreamDestroy(session->stream);
    }
    if (session->module)
        spw_cuda.ModuleUnload(session->module);
    return status == SPW_OK ? SPW_OK : SPW_FAIL(status, "%s", message);
}

spw_status spw_session_run(spw_status (*job)(struct spw_session *, void *), void *argument)
{
    struct spw_session session = {0};
    struct spw_scope scope;
    spw_stats stats = {.size = sizeof stats};

    SPW_TRY(spw_get_stats(0, &stats));
    SPW_TRY(spw_driver_open());
    SPW_TRY(spw_gpu_open(0, &session.gpu));
    session.chunk_bytes = stats.chunk_bytes;

    spw_status status = spw_context_enter(session.gpu.context, &scope);

    if (status == SPW_OK) {
        status = run_in_context(&session, job, argument);
        spw_context_leave(&scope);
    }
    spw_gpu_close(&session.gpu);
    return status;
}

spw_status spw_session_allocate(struct spw_session *session, void *pointer, size_t bytes)
{
    void **buffer = &session->buffers[session->buffer_count];

    if (session->buffer_count == SPW_SESSION_BUFFERS)
        return SPW_FAIL(SPW_ERR_INVALID, "a session has at most %d buffers", SPW_SESSION_BUFFERS);
    SPW_TRY(spw_malloc(buffer, bytes));
    session->buffer_count++;
    memcpy(pointer, buffer, sizeof *buffer);
    return SPW_OK;
}

/* Even after a failure: the first part of the copy may be under way. */
static spw_status await_copy(struct spw_session *session, spw_status status)
{
    CUresult result = spw_cuda.StreamSynchronize(session->stream);

    return status != SPW_OK ? status : spw_driver_check("cuStreamSynchronize", result);
}

spw_status spw_session_upload(struct spw_session *session, void *to, const void *from, size_t bytes)
{
    return await_copy(session, spw_upload(to, from, bytes, session->stream));
}

spw_status spw_session_download(struct spw_session *session, void *to, const void *from,
                                size_t bytes)
{
    return await_copy(session, spw_download(to, from, bytes, session->stream));
}

spw_status spw_session_launch(struct spw_session *session, CUfunction kernel, struct spw_grid grid,
                              void **arguments)
{
    return SPW_CUDA(LaunchKernel, kernel, (unsigned)grid.x, (unsigned)grid.y, (unsigned)grid.z,
                    grid.threads, 1, 1, 0, session->stream, arguments, NULL);
}

spw_status spw_session_release(spw_lease lease, spw_status status)
{
    spw_status released = spw_release(lease);

    return status != SPW_OK ? status : released;
}

/* A kernel, since a memset over both device and host frames is not promised to work. */
spw_status spw_session_clear(struct spw_session *session, void *address, size_t bytes)
{
    spw_range range = {address, bytes, SPW_OVERWRITE, SPW_STREAM, 0};
    size_t words = bytes / sizeof(uint32_t);
    struct spw_grid grid =
        spw_grid_over(words < MOST_CLEAR_THREADS ? words : MOST_CLEAR_THREADS, 1, 1);
    spw_lease lease;

    SPW_TRY(spw_acquire(&range, 1, session->stream, &lease));
    return spw_session_release(lease, SPW_LAUNCH(session, clear, grid, &address, &words));
}
