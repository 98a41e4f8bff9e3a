#include "tests/support/gpu.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <unistd.h>

extern const unsigned long long kernels_fatbin[];

CUcontext context;
size_t own_pinned_bytes;

static uint32_t *wrong;

void gpu_configure(const char *name, uint64_t value)
{
    char variable[64], text[24];

    snprintf(variable, sizeof variable, "SPILLWAY_EMULATOR_%s", name);
    snprintf(text, sizeof text, "%" PRIu64, value);
    setenv(variable, text, 1);
}

void gpu_start(size_t memory, int seed)
{
    gpu_configure("MEMORY", memory);
    gpu_configure("GRANULARITY", CHUNK);
    gpu_configure("SEED", (uint64_t)seed);
    setenv("SPILLWAY_EMULATOR_KERNELS", BUILD_DIR "/tests/.libs/kernels.so", 1);
    CU(cuInit(0));
    CU(cuDevicePrimaryCtxRetain(&context, 0));
    CU(cuCtxSetCurrent(context));
    own_pinned_bytes = (size_t)getpagesize();
    CU(cuMemAllocHost((void **)&wrong, sizeof *wrong));
    *wrong = 0;
}

CUcontext new_context(void)
{
    CUcontext own;

#if CUDA_VERSION >= 13000
    CU(cuCtxCreate(&own, NULL, 0, 0));
#else
    CU(cuCtxCreate(&own, 0, 0));
#endif
    return own;
}

CUstream new_stream(void)
{
    CUstream stream;

    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUfunction find_kernel(const char *name)
{
    CUmodule module;
    CUfunction kernel;

    CU(cuModuleLoadData(&module, kernels_fatbin));
    CU(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

static void launch(const char *name, CUstream stream, const void *words, size_t bytes,
                   uint32_t value)
{
    size_t count = WORDS(bytes);
    void *arguments[] = {&words, &count, &value, &wrong};

    CU(cuLaunchKernel(find_kernel(name), 2, 1, 1, 4, 1, 1, 0, stream, arguments, NULL));
}

void launch_fill(CUstream stream, void *words, size_t bytes, uint32_t first)
{
    launch("test_fill", stream, words, bytes, first);
}

void launch_add(CUstream stream, void *words, size_t bytes, uint32_t amount)
{
    launch("test_add", stream, words, bytes, amount);
}

void launch_check(CUstream stream, const void *words, size_t bytes, uint32_t first)
{
    launch("test_check", stream, words, bytes, first);
}

uint32_t wrong_words(void)
{
    CU(cuCtxSynchronize());
    return *wrong;
}

static void sleep_awhile(void *unused)
{
    (void)unused;
    usleep(DELAY_MS * 1000);
}

void delay_stream(CUstream stream)
{
    CU(cuLaunchHostFunc(stream, sleep_awhile, NULL));
}

static atomic_bool is_blocked;

static void sleep_while_blocked(void *unused)
{
    (void)unused;
    while (is_blocked)
        usleep(1000);
}

void block_stream(CUstream stream)
{
    is_blocked = true;
    CU(cuLaunchHostFunc(stream, sleep_while_blocked, NULL));
}

void unblock_stream(void)
{
    is_blocked = false;
}
