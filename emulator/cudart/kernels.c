/* What nvcc's generated code calls, to register kernels and to launch them with <<< >>>. */
#include <pthread.h>
#include <stdlib.h>

#include "emulator/cudart/runtime.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): these names are NVIDIA's */

enum { DEEPEST_CONFIGURATION = 16 };

/* What __cudaRegisterFatBinary is given. */
struct wrapper {
    int magic, version;
    const void *image;
};

struct kernel {
    const void *stub; /* its function on the host */
    const char *name;
    const struct wrapper *wrapper; /* NULL once unregistered */
    CUkernel loaded;               /* at its first launch */
    struct kernel *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kernel *kernels;

/* A stack, since a launch's arguments may themselves launch. */
static _Thread_local struct configuration {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
} configurations[DEEPEST_CONFIGURATION];
static _Thread_local int depth;

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* only nvcc's own output declares them */

void **__cudaRegisterFatBinary(void *wrapper)
{
    return wrapper;
}

/* There is nothing to do for these two, as libraries are loaded at a kernel's first launch. */
void __cudaRegisterFatBinaryEnd(void **handle)
{
    (void)handle;
}

char __cudaInitModule(void **handle)
{
    return handle != NULL;
}

void __cudaUnregisterFatBinary(void **handle)
{
    pthread_mutex_lock(&lock);
    for (struct kernel *kernel = kernels; kernel; kernel = kernel->next) {
        if (kernel->wrapper == (const struct wrapper *)handle)
            kernel->wrapper = NULL;
    }
    pthread_mutex_unlock(&lock);
}

/* Its further arguments are of no use. Without memory, the kernel's launch fails instead. */
void __cudaRegisterFunction(void **handle, const char *stub, const char *symbol, const char *name)
{
    struct kernel *kernel = malloc(sizeof *kernel);

    (void)symbol;
    if (!kernel)
        return;
    pthread_mutex_lock(&lock);
    *kernel = (struct kernel){stub, name, (const struct wrapper *)handle, NULL, kernels};
    kernels = kernel;
    pthread_mutex_unlock(&lock);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream)
{
    if (depth == DEEPEST_CONFIGURATION)
        return rt_note(cudaErrorInvalidValue);
    configurations[depth++] = (struct configuration){grid, block, shared_bytes, stream};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream)
{
    if (depth == 0)
        return rt_note(cudaErrorMissingConfiguration);

    const struct configuration *top = &configurations[--depth];

    *grid = top->grid;
    *block = top->block;
    *shared_bytes = top->shared_bytes;
    *stream = top->stream;
    return cudaSuccess;
}

/* With the lock. */
static cudaError_t load(const void *stub, CUkernel *loaded)
{
    struct kernel *kernel = kernels;
    CUlibrary library;

    while (kernel && (kernel->stub != stub || !kernel->wrapper))
        kernel = kernel->next;
    if (!kernel)
        return cudaErrorInvalidDeviceFunction;
    if (!kernel->loaded) {
        RT_TRY(rt_legacy.LibraryLoadData(&library, kernel->wrapper->image, NULL, NULL, 0, NULL,
                                         NULL, 0));
        RT_TRY(rt_legacy.LibraryGetKernel(&kernel->loaded, library, kernel->name));
    }
    *loaded = kernel->loaded;
    return cudaSuccess;
}

static cudaError_t launch(const struct rt_driver *cu, const void *stub, dim3 grid, dim3 block,
                          void **arguments, size_t shared_bytes, cudaStream_t stream,
                          bool cooperative)
{
    CUkernel kernel = NULL;

    pthread_mutex_lock(&lock);
    cudaError_t error = load(stub, &kernel);
    pthread_mutex_unlock(&lock);
    RT_TRY(error);
    if (cooperative)
        return (cudaError_t)cu->LaunchCooperativeKernel((CUfunction)kernel, grid.x, grid.y, grid.z,
                                                        block.x, block.y, block.z,
                                                        (unsigned)shared_bytes, stream, arguments);
    return (cudaError_t)cu->LaunchKernel((CUfunction)kernel, grid.x, grid.y, grid.z, block.x,
                                         block.y, block.z, (unsigned)shared_bytes, stream,
                                         arguments, NULL);
}

/* From CUDA 13, a launch goes by a handle. The stub serves as one. */
cudaError_t __cudaGetKernel(const void **handle, const void *stub)
{
    *handle = stub;
    return cudaSuccess;
}

#define LAUNCH(name, cooperative)                                                                  \
    RT_DEFINE_BOTH(name, _ptsz,                                                                    \
                   (const void *stub, dim3 grid, dim3 block, void **arguments,                     \
                    size_t shared_bytes, cudaStream_t stream),                                     \
                   launch(cu, stub, grid, block, arguments, shared_bytes, stream, cooperative))

LAUNCH(cudaLaunchCooperativeKernel, true)
LAUNCH(cudaLaunchKernel, false)
LAUNCH(__cudaLaunchKernel, false)

/* NOLINTEND(bugprone-reserved-identifier) */
