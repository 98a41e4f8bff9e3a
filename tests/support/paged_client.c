/*
 * A driver-API program that knows nothing of Spillway. It works on KIB of memory in five ways, and
 * prints a checksum after each. `passes` more loops over it follow.
 *
 * usage: paged-client KIB [PASSES]
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cuda.h>

#define CU(call) ((call) == CUDA_SUCCESS ? (void)0 : fail(#call))

enum { ARRAYS = 8 };

extern const unsigned long long kernels_fatbin[];

static CUcontext context;
static CUmodule module;
static CUdeviceptr arrays[ARRAYS + 1]; /* the last is as large as the others together */
static size_t count;

static void fail(const char *call)
{
    fprintf(stderr, "paged-client: %s failed\n", call);
    exit(1);
}

static size_t count_of(int array)
{
    return array < ARRAYS ? count : ARRAYS * count;
}

static void launch(const char *name, CUstream stream, CUdeviceptr address, size_t words,
                   uint32_t value)
{
    CUfunction kernel;

    CU(cuModuleGetFunction(&kernel, module, name));
    CU(cuLaunchKernel(kernel, 2, 1, 1, 4, 1, 1, 0, stream, (void *[]){&address, &words, &value},
                      NULL));
}

static void report(void)
{
    uint32_t *words = calloc(ARRAYS * count, sizeof *words);
    uint64_t sum = 0;

    CU(cuCtxSynchronize());
    for (int i = 0; i <= ARRAYS; i++) {
        CU(cuMemcpyDtoH(words, arrays[i], 4 * count_of(i)));
        for (size_t word = 0; word < count_of(i); word++)
            sum = sum * 31 + words[word];
    }
    printf("%016llx\n", (unsigned long long)sum);
    free(words);
}

static void add_to_each(void)
{
    for (int i = 0; i < ARRAYS; i++)
        launch("test_add", NULL, arrays[i], count, 3 * i + 1);
}

static void *work(void *array)
{
    CUdeviceptr own = *(CUdeviceptr *)array,
                part = arrays[ARRAYS] + 4 * count * ((CUdeviceptr *)array - arrays);
    CUstream stream;

    CU(cuCtxSetCurrent(context));
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    launch("test_add", stream, part, count, 5);
    CU(cuMemcpyDtoDAsync(own + 4, part, 2 * count, stream));
    launch("test_add", stream, own, count, 7);
    return NULL;
}

static void replay_graph(void)
{
    CUgraphExec runnable;
    CUstream stream;
    CUgraph graph;

    CU(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch("test_add", stream, arrays[ARRAYS], count_of(ARRAYS), 11);
    CU(cuMemcpyDtoDAsync(arrays[0], arrays[ARRAYS] + 4 * count, 4 * count, stream));
    CU(cuMemsetD16Async(arrays[1] + 2, 77, count, stream));
    CU(cuStreamEndCapture(stream, &graph));
    CU(cuGraphInstantiate(&runnable, graph, 0));
    for (int round = 0; round < 3; round++) {
        CU(cuGraphLaunch(runnable, stream));
        add_to_each();
    }
}

int main(int argc, char **argv)
{
    pthread_t threads[ARRAYS];
    CUdeviceptr table;

    count = (argc > 1 ? strtoul(argv[1], NULL, 10) << 10 : 0) / 4 / (2 * ARRAYS);
    CU(cuInit(0));
    CU(cuDevicePrimaryCtxRetain(&context, 0));
    CU(cuCtxSetCurrent(context));
    CU(cuModuleLoadData(&module, kernels_fatbin));
    if (count == 0)
        return 0;
    for (int i = 0; i <= ARRAYS; i++) {
        CU(cuMemAlloc(&arrays[i], 4 * count_of(i)));
        launch("test_fill", NULL, arrays[i], count_of(i), i << 20);
    }
    add_to_each();
    report();

    CU(cuMemAlloc(&table, sizeof arrays));
    CU(cuMemcpyHtoD(table, arrays, sizeof arrays));
    for (int i = 0; i <= ARRAYS; i++)
        launch("test_add_through", NULL, table + i * sizeof *arrays, count_of(i), i);
    report();

    launch("test_add", NULL, arrays[ARRAYS], count_of(ARRAYS), 2);
    report();

    for (int i = 0; i < ARRAYS; i++)
        pthread_create(&threads[i], NULL, work, &arrays[i]);
    for (int i = 0; i < ARRAYS; i++)
        pthread_join(threads[i], NULL);
    report();

    replay_graph();
    report();
    for (long passes = argc > 2 ? strtol(argv[2], NULL, 10) : 0; passes > 0; passes--)
        add_to_each();
    CU(cuDevicePrimaryCtxRelease(0));
}
