/*
 * A CUDA runtime program for `spillway emulate` to run. It prints the first call that goes wrong.
 * Its kernel has a C++ name, as most programs' do.
 */
#include <stdint.h>

__global__ void test_scale(uint32_t *words, uint32_t factor)
{
    words[blockIdx.x * blockDim.x + threadIdx.x] *= factor;
}

#ifdef __CUDACC__

#include <stdio.h>
#include <stdlib.h>

#include <spillway.h>

#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            printf("%s: %s\n", #condition, cudaGetErrorName(cudaGetLastError()));                  \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

#define OK(call) EXPECT((call) == 0)

enum { WORDS = 1024, BYTES = WORDS * 4 };

static void scale_three_ways(uint32_t *device)
{
    cudaStream_t stream;
    cudaEvent_t ready;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;

    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cudaEventCreate(&ready));
    test_scale<<<4, 256>>>(device, 2);
    OK(cudaEventRecord(ready));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    test_scale<<<8, 128, 0, stream>>>(device, 3);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&runnable, graph));
    OK(cudaStreamWaitEvent(stream, ready));
    OK(cudaGraphLaunch(runnable, stream));
    OK(cudaGraphLaunch(runnable, stream));
    OK(cudaStreamSynchronize(stream));
    OK(cudaGetLastError());
}

static void use_every_kind_of_memory()
{
    uint32_t host[WORDS], *plain, *ordered, *pitched;
    size_t pitch;

    for (uint32_t i = 0; i < WORDS; i++)
        host[i] = i;
    OK(cudaMalloc(&plain, BYTES));
    OK(cudaMemcpy(plain, host, BYTES, cudaMemcpyHostToDevice));
    scale_three_ways(plain);
    OK(cudaMallocAsync(&ordered, BYTES, nullptr));
    OK(cudaMallocPitch(&pitched, &pitch, 64, 64));
    OK(cudaMemcpy2D(pitched, pitch, plain, 64, 64, 64, cudaMemcpyDeviceToDevice));
    OK(cudaMemcpy2DAsync(ordered, 64, pitched, pitch, 64, 64, cudaMemcpyDeviceToDevice));
    OK(cudaMemset(ordered + 1, 0, 4));
    OK(cudaMemcpy(host, ordered, BYTES, cudaMemcpyDefault));
    OK(cudaFreeAsync(ordered, nullptr));
    OK(cudaFree(plain));
    for (uint32_t i = 0; i < WORDS; i++)
        EXPECT(host[i] == (i == 1 ? 0 : 18 * i));
}

static void use_paged_memory()
{
    uint32_t *paged, word = 5;
    spw_lease lease;

    OK(spw_malloc(reinterpret_cast<void **>(&paged), 64 << 20));
    OK(spw_upload(paged, &word, 4, nullptr));

    spw_range range = {paged, 4, SPW_WRITE, SPW_STREAM, 0};

    OK(spw_acquire(&range, 1, cudaStreamPerThread, &lease));
    test_scale<<<1, 1, 0, cudaStreamPerThread>>>(paged, 7);
    OK(spw_release(lease));
    OK(spw_evict(paged, 4));
    OK(spw_download(&word, paged, 4, nullptr));
    OK(spw_shutdown());
    EXPECT(word == 35);
}

int main()
{
    cudaDeviceProp properties;
    size_t available, total;
    void *too_much;
    int value;

    use_every_kind_of_memory();
    use_paged_memory();
    OK(cudaGetDeviceProperties(&properties, 0));
    EXPECT(cudaMalloc(&too_much, properties.totalGlobalMem + 1) == cudaErrorMemoryAllocation);
    EXPECT(cudaGetLastError() == cudaErrorMemoryAllocation && cudaGetLastError() == cudaSuccess);
    EXPECT(cudaSetDevice(2) == cudaErrorInvalidDevice && cudaGetLastError() != cudaSuccess);
    OK(cudaDeviceReset());
    OK(cudaMemGetInfo(&available, &total));
    EXPECT(available == total);
    OK(cudaSetDevice(1));
    EXPECT(cudaGetDevice(&value) == cudaSuccess && value == 1);
    EXPECT(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 1) == cudaSuccess && value == 32);
    EXPECT(cudaDriverGetVersion(&value) == cudaSuccess && value >= 12040);
    use_every_kind_of_memory();
    puts("all right");
}

#endif
