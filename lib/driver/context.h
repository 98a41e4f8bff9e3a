/* Borrowing the calling thread for driver calls, and giving it back as it was. */
#ifndef SPW_DRIVER_CONTEXT_H
#define SPW_DRIVER_CONTEXT_H

#include <stdbool.h>

#include "lib/driver/driver.h"

struct spw_scope {
    CUstreamCaptureMode callers_mode;
};

/*
 * Makes a context current, in relaxed capture mode: otherwise a mere event query would destroy a
 * graph that some other thread is capturing. Scopes nest.
 */
spw_status spw_context_enter(CUcontext context, struct spw_scope *scope);
void spw_context_leave(struct spw_scope *scope);

/* The GPU of the caller's current context, or 0 if it has none. */
spw_status spw_context_current_gpu(int *ordinal);

/* One of the caller's streams, pinned down: a handle alone may be reused, or depend on the thread.
 */
struct spw_stream_ref {
    CUstream handle;
    CUcontext context;
    unsigned long long id;
    int gpu;
};

static inline bool spw_stream_is_default(CUstream handle)
{
    return !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

/* A default stream's is the current one, which may be NULL. */
spw_status spw_stream_context(CUstream handle, CUcontext *context);

/* An error counts as not. */
bool spw_stream_is_capturing(CUstream handle);

/* All but the id. On a thread without a context, a default stream belongs to `fallback`, if given.
 */
spw_status spw_stream_locate(CUstream handle, CUcontext fallback, struct spw_stream_ref *stream);

/* With the id. It refuses a stream that is capturing. */
spw_status spw_stream_identify(CUstream handle, CUcontext fallback, struct spw_stream_ref *stream);

/* The same, and on success its context stays entered. */
spw_status spw_stream_enter(CUstream handle, CUcontext fallback, struct spw_stream_ref *stream,
                            struct spw_scope *scope);

/* With the stream's context current: is the handle still that stream, and still not capturing? */
spw_status spw_stream_confirm(const struct spw_stream_ref *stream);

#endif
