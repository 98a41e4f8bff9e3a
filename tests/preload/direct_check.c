/* These tests check the promise of --direct-pointers, with --check-leases. */
#include "tests/preload/fixture.h"

static CUdeviceptr words, table;

/* A kernel writes the address of `words` into `table`, so the preload never sees it there. */
static void start_checked(int seed, size_t spilled_bytes)
{
    set("DIRECT_POINTERS", "1");
    set("CHECK_LEASES", "1");
    start(seed);
    if (spilled_bytes)
        allocate_filled(spilled_bytes, 0);
    words = allocate_filled(64, 0);
    table = allocate(sizeof words);
    launch_fill(NULL, AT(table), 4, (uint32_t)words);
    launch_fill(NULL, AT(table + 4), 4, (uint32_t)(words >> 32));
}

static void add_through_table(CUstream stream)
{
    size_t count = 1;
    uint32_t amount = 1;

    CU(cuLaunchKernel(find_kernel("test_add_through"), 1, 1, 1, 1, 1, 1, 0, stream,
                      (void *[]){&table, &count, &amount}, NULL));
}

static uint32_t first_word(void)
{
    uint32_t word;

    CU(cuMemcpyDtoH(&word, words, sizeof word));
    return word;
}

TEST_EACH(a_kernel_that_follows_a_stored_pointer_faults_whether_or_not_the_job_fits, 20)
{
    char wanted[160];
    uint32_t word;

    start_checked(_i, _i % 2 * GPU_BYTES);
    add_through_table(NULL);
    ck_assert_int_eq(cuMemcpyDtoH(&word, words, sizeof word), CUDA_ERROR_ILLEGAL_ADDRESS);
    snprintf(wanted, sizeof wanted, "touched %p, byte 0 of the allocation", AT(words));
    if (LOGS_FAULTS) {
        EXPECT_IN(stderr_text(), wanted);
        ck_assert_int_eq(times_printed("which none of its parameters points into"), 1);
    } else {
        EXPECT_IN(stderr_text(), "The driver does not say which");
        ck_assert_int_eq(times_printed("one that none of its parameters points into"), 1);
    }
}

TEST(an_address_that_was_copied_to_the_device_is_outside_the_promise)
{
    start_checked(0, 0);
    CU(cuMemcpyHtoD(table, &words, sizeof words));
    add_through_table(NULL);
    ck_assert_uint_eq(first_word(), 1);
}

TEST(a_graph_is_outside_the_promise)
{
    CUgraphExec executable;
    CUgraph graph;

    start_checked(0, 0);

    CUstream stream = new_stream();

    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    add_through_table(stream);
    CU(cuStreamEndCapture(stream, &graph));
    CU(cuGraphInstantiate(&executable, graph, 0));
    launch_add(NULL, AT(table), 4, 0);
    CU(cuGraphLaunch(executable, NULL));
    ck_assert_uint_eq(first_word(), 1);
    EXPECT_NO_VIOLATION();
}

/* The CPU may make a copy from a host frame to pinned memory, and needs its own grant for that. */
TEST(a_copy_node_on_spilled_memory_works_again_after_a_denial)
{
    CUgraphExec executable;
    CUgraphNode node;
    CUgraph graph;
    uint32_t *pinned;

    start_checked(0, 0);

    CUdeviceptr spilled = allocate_filled(2 * GPU_BYTES, 0);

    CU(cuMemAllocHost((void **)&pinned, 2 * GPU_BYTES));
    CU(cuGraphCreate(&graph, 0));
    CU(cuGraphAddMemcpyNode(&node, graph, NULL, 0,
                            &(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                             .srcDevice = spilled,
                                             .dstMemoryType = CU_MEMORYTYPE_HOST,
                                             .dstHost = pinned,
                                             .WidthInBytes = 2 * GPU_BYTES,
                                             .Height = 1,
                                             .Depth = 1},
                            context));
    CU(cuGraphInstantiate(&executable, graph, 0));
    launch_add(NULL, AT(words), 4, 0);
    CU(cuGraphLaunch(executable, NULL));
    CU(cuCtxSynchronize());
    ck_assert_uint_eq(pinned[WORDS(2 * GPU_BYTES) - 1], WORDS(2 * GPU_BYTES) - 1);
    EXPECT_NO_VIOLATION();
}
