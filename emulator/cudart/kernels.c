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

struct loaded {
    unsigned long long context_id;
    CUfunction function;
    struct loaded *next;
};

struct kernel {
    const void *stub; /* its function on the host */
    const char *name;
    const struct wrapper *wrapper; /* NULL once unregistered */
    struct loaded *loaded;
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

/* There is nothing to do for these two, as modules are loaded at a kernel's first launch. */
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

/* With the lock, in the current context. */
static cudaError_t load(const void *stub, CUfunction *function)
{
    struct kernel *kernel = kernels;
    struct loaded wanted;
    CUmodule module;

    while (kernel && (kernel->stub != stub || !kernel->wrapper))
        kernel = kernel->next;
    if (!kernel)
        return cudaErrorInvalidDeviceFunction;
    RT_TRY(rt_legacy.CtxGetId(NULL, &wanted.context_id));

    struct loaded *loaded = kernel->loaded;

    while (loaded && loaded->context_id != wanted.context_id)
        loaded = loaded->next;
    if (!loaded) {
        RT_TRY(rt_legacy.ModuleLoadData(&module, kernel->wrapper->image));
        RT_TRY(rt_legacy.ModuleGetFunction(&wanted.function, module, kernel->name));
        if (!(loaded = malloc(sizeof *loaded)))
            return cudaErrorMemoryAllocation;
        wanted.next = kernel->loaded;
        *loaded = wanted;
        kernel->loaded = loaded;
    }
    *function = loaded->function;
    return cudaSuccess;
}

static cudaError_t launch(const struct rt_driver *cu, const void *stub, dim3 grid, dim3 block,
                          void **arguments, size_t shared_bytes, cudaStream_t stream)
{
    CUfunction function = NULL;

    pthread_mutex_lock(&lock);
    cudaError_t error = load(stub, &function);
    pthread_mutex_unlock(&lock);
    RT_TRY(error);
    return (cudaError_t)cu->LaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y,
                                         block.z, (unsigned)shared_bytes, stream, arguments, NULL);
}

/* From CUDA 13, a launch goes by a handle. The stub serves as one. */
cudaError_t __cudaGetKernel(const void **handle, const void *stub)
{
    *handle = stub;
    return cudaSuccess;
}

#define LAUNCH(name)                                                                               \
    RT_DEFINE_BOTH(name, _ptsz,                                                                    \
                   (const void *stub, dim3 grid, dim3 block, void **arguments,                     \
                    size_t shared_bytes, cudaStream_t stream),                                     \
                   launch(cu, stub, grid, block, arguments, shared_bytes, stream))

LAUNCH(cudaLaunchKernel)
LAUNCH(__cudaLaunchKernel)

/* NOLINTEND(bugprone-reserved-identifier) */
