/* The _ptsz and _ptds entry points: the same calls, with NULL as the thread's own stream. */
#include "emulator/stream.h"

#define FORWARD(name, suffix, parameters, arguments)                                               \
    CUresult name##suffix parameters;                                                              \
    CUresult name##suffix parameters                                                               \
    {                                                                                              \
        emu_default_is_per_thread = true;                                                          \
        CUresult result = name arguments;                                                          \
        emu_default_is_per_thread = false;                                                         \
        return result;                                                                             \
    }

#define COPY(name, version, To, From)                                                              \
    FORWARD(name##version, _ptds, (To to, From from, size_t n), (to, from, n))                     \
    FORWARD(name##Async##version, _ptsz, (To to, From from, size_t n, CUstream s), (to, from, n, s))

#define SET(name, Value)                                                                           \
    FORWARD(name##_v2, _ptds, (CUdeviceptr to, Value value, size_t n), (to, value, n))             \
    FORWARD(name##Async, _ptsz, (CUdeviceptr to, Value value, size_t n, CUstream s),               \
            (to, value, n, s))

/* clang-format off */
COPY(cuMemcpy, , CUdeviceptr, CUdeviceptr)
COPY(cuMemcpyHtoD, _v2, CUdeviceptr, const void *)
COPY(cuMemcpyDtoH, _v2, void *, CUdeviceptr)
COPY(cuMemcpyDtoD, _v2, CUdeviceptr, CUdeviceptr)
SET(cuMemsetD8, unsigned char)
SET(cuMemsetD16, unsigned short)
SET(cuMemsetD32, unsigned int)
FORWARD(cuEventRecord, _ptsz, (CUevent event, CUstream s), (event, s))
FORWARD(cuGraphLaunch, _ptsz, (CUgraphExec graph, CUstream s), (graph, s))
FORWARD(cuLaunchHostFunc, _ptsz, (CUstream s, CUhostFn function, void *data), (s, function, data))
FORWARD(cuLaunchKernel, _ptsz,
        (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
         unsigned shared, CUstream s, void **values, void **extra),
        (f, gx, gy, gz, bx, by, bz, shared, s, values, extra))
FORWARD(cuMemAllocAsync, _ptsz, (CUdeviceptr *at, size_t n, CUstream s), (at, n, s))
FORWARD(cuMemFreeAsync, _ptsz, (CUdeviceptr at, CUstream s), (at, s))
FORWARD(cuMemcpy2D_v2, _ptds, (const CUDA_MEMCPY2D *rows), (rows))
FORWARD(cuMemcpy2DUnaligned_v2, _ptds, (const CUDA_MEMCPY2D *rows), (rows))
FORWARD(cuMemcpy2DAsync_v2, _ptsz, (const CUDA_MEMCPY2D *rows, CUstream s), (rows, s))
FORWARD(cuMemsetD2D32Async, _ptsz,
        (CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height, CUstream s),
        (to, pitch, value, width, height, s))
FORWARD(cuMemPrefetchAsync_v2, _ptsz,
        (CUdeviceptr at, size_t n, CUmemLocation to, unsigned flags, CUstream s),
        (at, n, to, flags, s))
FORWARD(cuStreamBeginCapture_v2, _ptsz, (CUstream s, CUstreamCaptureMode mode), (s, mode))
FORWARD(cuStreamEndCapture, _ptsz, (CUstream s, CUgraph *graph), (s, graph))
FORWARD(cuStreamGetCtx, _ptsz, (CUstream s, CUcontext *context), (s, context))
FORWARD(cuStreamGetFlags, _ptsz, (CUstream s, unsigned *flags), (s, flags))
FORWARD(cuStreamGetId, _ptsz, (CUstream s, unsigned long long *id), (s, id))
FORWARD(cuStreamIsCapturing, _ptsz, (CUstream s, CUstreamCaptureStatus *status), (s, status))
FORWARD(cuStreamQuery, _ptsz, (CUstream s), (s))
FORWARD(cuStreamSynchronize, _ptsz, (CUstream s), (s))
FORWARD(cuStreamWaitEvent, _ptsz, (CUstream s, CUevent event, unsigned flags), (s, event, flags))
/* clang-format on */
