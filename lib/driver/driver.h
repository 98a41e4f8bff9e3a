/*
 * The CUDA driver, opened at run time. Every driver call that Spillway makes goes through
 * spw_cuda, whose pointers come from the driver's own resolver and so pass no exported symbol.
 */
#ifndef SPW_DRIVER_H
#define SPW_DRIVER_H

#include <cudaTypedefs.h>

#include "lib/status/status.h"

/* The name without its "cu", and the version whose signature is wanted. */
#define SPW_DRIVER_ENTRIES(X)                                                                      \
    X(CtxGetCurrent, 4000)                                                                         \
    X(CtxGetDevice, 2000)                                                                          \
    X(CtxPopCurrent, 4000)                                                                         \
    X(CtxPushCurrent, 4000)                                                                        \
    X(DeviceGet, 2000)                                                                             \
    X(DeviceGetAttribute, 2000)                                                                    \
    X(DeviceGetCount, 2000)                                                                        \
    X(DeviceGetName, 2000)                                                                         \
    X(DevicePrimaryCtxRelease, 11000)                                                              \
    X(DevicePrimaryCtxRetain, 7000)                                                                \
    X(DriverGetVersion, 2020)                                                                      \
    X(EventCreate, 2000)                                                                           \
    X(EventDestroy, 4000)                                                                          \
    X(EventQuery, 2000)                                                                            \
    X(EventRecord, 2000)                                                                           \
    X(EventSynchronize, 2000)                                                                      \
    X(GetErrorName, 6000)                                                                          \
    X(Init, 2000)                                                                                  \
    X(LaunchKernel, 4000)                                                                          \
    X(MemAddressFree, 10020)                                                                       \
    X(MemAddressReserve, 10020)                                                                    \
    X(MemAdvise, 12020)                                                                            \
    X(MemAllocManaged, 6000)                                                                       \
    X(MemCreate, 10020)                                                                            \
    X(MemFree, 3020)                                                                               \
    X(MemGetAllocationGranularity, 10020)                                                          \
    X(MemGetInfo, 3020)                                                                            \
    X(MemMap, 10020)                                                                               \
    X(MemPrefetchAsync, 12020)                                                                     \
    X(MemRelease, 10020)                                                                           \
    X(MemSetAccess, 10020)                                                                         \
    X(MemUnmap, 10020)                                                                             \
    X(MemcpyAsync, 4000)                                                                           \
    X(ModuleGetFunction, 2000)                                                                     \
    X(ModuleLoadData, 2000)                                                                        \
    X(ModuleUnload, 2000)                                                                          \
    X(StreamCreate, 2000)                                                                          \
    X(StreamDestroy, 4000)                                                                         \
    X(StreamGetCtx, 9020)                                                                          \
    X(StreamGetId, 12000)                                                                          \
    X(StreamIsCapturing, 10000)                                                                    \
    X(StreamSynchronize, 2000)                                                                     \
    X(StreamWaitEvent, 3020)                                                                       \
    X(ThreadExchangeStreamCaptureMode, 10010)

struct spw_driver {
#define SPW_DRIVER_FIELD(name, version) PFN_cu##name##_v##version name;
    SPW_DRIVER_ENTRIES(SPW_DRIVER_FIELD)
#undef SPW_DRIVER_FIELD
};

extern struct spw_driver spw_cuda;

/* Fills spw_cuda and initialises the driver. Thread-safe; after one success it does nothing. */
spw_status spw_driver_open(void);

/* After that, for an entry that is not in the table. `slot` is the address of a function pointer.
 */
spw_status spw_driver_find(const char *name, int version, void *slot);

/* Sets the message for a failed call, and returns its status. */
spw_status spw_driver_fail(const char *call, CUresult result);

static inline spw_status spw_driver_check(const char *call, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return SPW_OK;
    return spw_driver_fail(call, result);
}

/* Calls the driver and gives an spw_status. Clean-up calls spw_cuda itself, to keep the message. */
#define SPW_CUDA(name, ...) spw_driver_check("cu" #name, spw_cuda.name(__VA_ARGS__))

#endif
