#include "emulator/graph.h"

#include <stdlib.h>

#include "emulator/stream.h"

/* A graph of one stream's work, in order. */
struct CUgraph_st {
    struct emu_object object;
    struct emu_work *first, *last;
};

struct CUgraphExec_st {
    struct CUgraph_st graph;
};

struct emu_capture {
    CUstream origin;
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool broken;
    CUgraph graph;
    struct emu_capture *next;
};

static struct emu_capture *captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static void append(CUgraph graph, struct emu_work *work)
{
    work->next = NULL;
    *(graph->first ? &graph->last->next : &graph->first) = work;
    graph->last = work;
}

static void destroy(CUgraph graph)
{
    for (struct emu_work *work; (work = graph->first); emu_work_free(work))
        graph->first = work->next;
    graph->object.tag = 0;
}

CUresult emu_capture_add(CUstream stream, struct emu_work *work)
{
    if (stream->capture->broken)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    append(stream->capture->graph, work);
    return CUDA_SUCCESS;
}

CUresult emu_capture_break(struct emu_capture *capture, CUresult result, const char *why)
{
    capture->broken = true;
    return EMU_VIOLATION(result, "%s, which destroys the capture", why);
}

CUresult emu_capture_check_unsafe(void)
{
    CUresult result = CUDA_SUCCESS;

    for (struct emu_capture *capture = captures; capture; capture = capture->next) {
        bool barred = pthread_equal(capture->thread, pthread_self())
                          ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                          : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;

        if (barred && thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED)
            result = emu_capture_break(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                       "called during a capture, and not in relaxed mode");
    }
    return result;
}

CUresult emu_capture_forbid_in(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;

    for (struct emu_capture *capture = captures; capture; capture = capture->next) {
        if (capture->origin->object.context == context)
            result = emu_capture_break(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                       "a stream of the context is capturing");
    }
    return result;
}

/* Returns its graph, or NULL if it was broken. */
static CUgraph end_capture(struct emu_capture *capture)
{
    struct emu_capture **link = &captures;
    CUgraph graph = capture->broken ? NULL : capture->graph;

    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    capture->origin->capture = NULL;
    if (!graph) {
        destroy(capture->graph);
        free(capture->graph);
    }
    free(capture);
    return graph;
}

void emu_capture_abort(CUstream stream)
{
    if (stream->capture) {
        stream->capture->broken = true;
        end_capture(stream->capture);
    }
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode before = thread_mode;

    EMU_CALL(ThreadExchangeStreamCaptureMode, EMU_ANY_TIME);
    EMU_REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED, "there is no such mode");
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream hStream, CUstreamCaptureMode mode)
{
    EMU_CALL(StreamBeginCapture, EMU_INIT);
    EMU_TRY(emu_stream_resolve(&hStream));
    EMU_REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, "there is no such mode");
    if (hStream == hStream->object.context->legacy)
        return EMU_VIOLATION(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                             "the legacy stream cannot capture");
    if (hStream->capture)
        return EMU_VIOLATION(CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing already");

    struct emu_capture *capture = emu_allocate(sizeof *capture);

    *capture = (struct emu_capture){
        hStream, mode, pthread_self(), false, emu_allocate(sizeof *capture->graph), captures};
    capture->graph->object.tag = EMU_GRAPH_TAG;
    captures = hStream->capture = capture;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    EMU_CALL(StreamEndCapture, EMU_INIT);
    EMU_TRY(emu_stream_resolve(&hStream));

    struct emu_capture *capture = hStream->capture;

    if (!capture)
        return EMU_VIOLATION(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        !pthread_equal(capture->thread, pthread_self()))
        return EMU_VIOLATION(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began it");
    EMU_OUTPUT(phGraph, end_capture(capture));
    return *phGraph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    EMU_CALL(StreamIsCapturing, EMU_INIT);
    EMU_TRY(emu_stream_resolve(&hStream));

    CUcontext context = hStream->object.context;

    for (CUstream other = context->streams; other && hStream == context->legacy;
         other = other->next) {
        if (other->capture && !(other->flags & CU_STREAM_NON_BLOCKING))
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    EMU_OUTPUT(captureStatus, !hStream->capture          ? CU_STREAM_CAPTURE_STATUS_NONE
                              : hStream->capture->broken ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                         : CU_STREAM_CAPTURE_STATUS_ACTIVE);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags)
{
    EMU_CALL(GraphInstantiateWithFlags, EMU_CONTEXT);
    EMU_TRY(emu_object_check(hGraph, EMU_GRAPH_TAG));
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        return CUDA_ERROR_NOT_SUPPORTED;
    EMU_OUTPUT(phGraphExec, emu_allocate(sizeof **phGraphExec));
    (*phGraphExec)->graph.object = emu_object_make(EMU_GRAPH_EXEC_TAG, emu_context_current());
    for (const struct emu_work *work = hGraph->first; work; work = work->next)
        append(&(*phGraphExec)->graph, emu_work_clone(work));
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    EMU_CALL(GraphLaunch, EMU_INIT);
    EMU_TRY(emu_object_check(hGraphExec, EMU_GRAPH_EXEC_TAG));
    EMU_TRY(emu_stream_resolve(&hStream));
    for (const struct emu_work *work = hGraphExec->graph.first; work; work = work->next)
        EMU_TRY(emu_stream_submit(hStream, emu_work_clone(work)));
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    EMU_CALL(GraphDestroy, EMU_INIT);
    EMU_TRY(emu_object_check(hGraph, EMU_GRAPH_TAG));
    destroy(hGraph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    EMU_CALL(GraphExecDestroy, EMU_INIT);
    EMU_TRY(emu_object_check(hGraphExec, EMU_GRAPH_EXEC_TAG));
    destroy(&hGraphExec->graph);
    return CUDA_SUCCESS;
}
