/* These tests cover context resets, peer access, and drivers or GPUs that lack a feature. */
#include <pthread.h>
#include <unistd.h>

#include "tests/preload/fixture.h"

enum { PART = 8 * CHUNK };

static void expect_first_word(CUdeviceptr address, uint32_t expected)
{
    uint32_t word;

    CU(cuMemcpyDtoH(&word, address, sizeof word));
    ck_assert_uint_eq(word, expected);
    EXPECT_NO_VIOLATION();
}

TEST_EACH(a_reset_or_the_last_release_frees_everything, 4)
{
    set("MOVER", _i / 2 ? "managed" : "vmm");
    start(0);
    for (uint32_t round = 0; round < 3; round++) {
        CUdeviceptr memory = allocate_filled(3 * GPU_BYTES, round);

        expect_first_word(memory + 2 * GPU_BYTES, round + WORDS(2 * GPU_BYTES));

        spw_stats before = stats();

        CU(_i % 2 ? cuDevicePrimaryCtxRelease(0) : cuDevicePrimaryCtxReset(0));

        struct spw_emu_counts left = spw_emu_counts();

        EXPECT(left.device_bytes + left.host_bytes + left.handles + left.mappings +
                   left.reservations ==
               0);
        EXPECT(stats().allocated_bytes == 0 && stats().misses == before.misses &&
               before.misses > 0);
        CU(cuDevicePrimaryCtxRetain(&context, 0));
    }
}
END_TEST

TEST(unified_memory_that_a_reset_took_is_not_handed_out_again)
{
    void *linked;

    set("MOVER", "managed");
    start(0);
    allocate_filled(2 * GPU_BYTES, 1);
    OK(spw_malloc(&linked, PART));
    CU(cuDevicePrimaryCtxReset(0));
    ck_assert_uint_eq(stats().allocated_bytes, 0);
    expect_first_word(allocate_filled(2 * GPU_BYTES, 2), 2);
}
END_TEST

TEST(no_unified_memory_is_freed_during_a_capture)
{
    CUgraph graph;

    set("MOVER", "managed");
    start(0);
    CU(cuMemFree(allocate(PART)));

    CUstream stream = new_stream();

    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    allocate(2 * (size_t)PART);
    ck_assert_uint_eq(spw_emu_calls("cuMemFree"), 0);
    CU(cuStreamEndCapture(stream, &graph));
    allocate(3 * (size_t)PART);
    ck_assert_uint_eq(spw_emu_calls("cuMemFree"), 1);
}
END_TEST

TEST(no_unified_memory_is_freed_behind_work_that_waits_for_the_caller)
{
    set("MOVER", "managed");
    set("DEADLINE", "50");
    start(0);

    CUdeviceptr flag = allocate_filled(CHUNK, 0);
    CUstream stream = new_stream();

    CU(cuMemFree(allocate(PART)));
    spw_emu_stall(stream, true);
    launch_fill(stream, AT(flag), CHUNK, 1);
    allocate(2 * (size_t)PART);
    ck_assert_uint_eq(spw_emu_calls("cuMemFree"), 0);
    spw_emu_stall(stream, false);
    CU(cuCtxSynchronize());
    allocate(3 * (size_t)PART);
    ck_assert_uint_eq(spw_emu_calls("cuMemFree"), 1);
}
END_TEST

TEST(a_release_frees_nothing_while_someone_unseen_holds_the_context)
{
    start(0);
    CU(((__typeof__(cuDevicePrimaryCtxRetain) *)unhooked("cuDevicePrimaryCtxRetain"))(&context, 0));

    CUdeviceptr memory = allocate_filled(2 * GPU_BYTES, 1);

    CU(cuDevicePrimaryCtxRelease(0));
    expect_words(memory, 2 * GPU_BYTES, 1);
}
END_TEST

TEST(stream_ordered_memory_outlives_a_reset)
{
    CUdeviceptr ordered;

    start(0);
    allocate_filled(2 * GPU_BYTES, 1);
    CU(cuMemAllocAsync(&ordered, 2 * GPU_BYTES, NULL));
    launch_fill(NULL, AT(ordered), 2 * GPU_BYTES, 9);
    CU(cuDevicePrimaryCtxReset(0));
    CU(cuDevicePrimaryCtxRetain(&context, 0));
    ck_assert_uint_eq(stats().allocated_bytes, 2 * GPU_BYTES);
    OK(spw_evict(AT(ordered), 2 * GPU_BYTES));
    launch_add(NULL, AT(ordered), 2 * GPU_BYTES, 1);
    expect_first_word(ordered, 10);
    expect_first_word(ordered + GPU_BYTES, 10 + WORDS(GPU_BYTES));
    ck_assert_uint_eq(stats().abandoned_moves, 0);
}
END_TEST

static CUcontext start_two(void)
{
    CUcontext second;

    gpu_configure("DEVICES", 2);
    start(0);
    CU(cuDevicePrimaryCtxRetain(&second, 1));
    return second;
}

TEST(peer_access_survives_remaps_and_a_drain_covers_the_peer)
{
    CUcontext second = start_two();
    CUdeviceptr memory = allocate_filled(2 * GPU_BYTES, 1);

    CU(cuCtxSetCurrent(second));
    CU(cuCtxEnablePeerAccess(context, 0));

    CUstream stream = new_stream();

    for (int round = 0; round < 3; round++) {
        stall_briefly(stream);
        launch_add(stream, AT(memory), 2 * GPU_BYTES, 1);
        OK(spw_evict(AT(memory), 2 * GPU_BYTES));
        ck_assert_uint_eq(bytes_on_device(memory, 2 * GPU_BYTES), 0);
    }
    CU(cuCtxSetCurrent(context));
    expect_words(memory, 2 * GPU_BYTES, 4);
}
END_TEST

TEST(peer_access_can_be_enabled_again_after_the_peer_is_reset)
{
    CUcontext second = start_two();
    CUdeviceptr memory = allocate_filled(PART, 1);

    for (int round = 0; round < 2; round++) {
        CU(cuCtxSetCurrent(second));
        CU(cuCtxEnablePeerAccess(context, 0));
        launch_add(NULL, AT(memory), PART, 1);
        CU(cuCtxSynchronize());
        CU(cuDevicePrimaryCtxReset(1));
        CU(cuDevicePrimaryCtxRetain(&second, 1));
    }
    CU(cuCtxSetCurrent(context));
    expect_words(memory, PART, 3);
}
END_TEST

TEST_EACH(a_lender_is_repaid_when_the_program_needs_it_or_resets_it, 2)
{
    const CUmemAllocationProp own = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 1}};
    CUmemGenericAllocationHandle handle;

    set("PEER_LIMIT", "100%");
    start_two();

    CUdeviceptr memory = allocate_filled(2 * GPU_BYTES, 1);

    EXPECT(stats().peer_bytes > GPU_BYTES / 2);
    CU(_i ? cuDevicePrimaryCtxReset(1) : cuMemCreate(&handle, GPU_BYTES, &own, 0));
    EXPECT(stats().peer_bytes == 0);
    usleep(250000); /* this lets the watcher thread look at the lender again */
    expect_words(memory, 2 * GPU_BYTES, 1);
}
END_TEST

/* The cases run with and without peer access, and with and without chunks on the host. */
TEST_EACH(another_gpus_stream_can_copy_and_fill, 4)
{
    static uint32_t words[WORDS(PART)];

    gpu_configure("PEERS", _i % 2);
    set("IN_PLACE", "1");

    CUcontext second = start_two();
    CUdeviceptr near = allocate_filled(PART, 1), back = allocate(PART);

    CU(cuCtxSetCurrent(second));

    CUdeviceptr far = allocate(PART);

    if (_i / 2) {
        evict_odd_chunks(near, PART);
        evict_odd_chunks(far + CHUNK, PART - CHUNK);
        evict_odd_chunks(back, PART);
    }
    CU(cuMemcpyDtoDAsync(far, near, PART, NULL));
    CU(cuMemcpyPeer(back, context, far, second, PART));
    CU(cuCtxSynchronize());
    CU(cuMemcpyDtoH(words, back, PART));
    EXPECT(words[0] == 1 && words[COUNT(words) - 1] == COUNT(words));
    CU(cuMemsetD32(near, 0, WORDS(PART)));
    CU(cuMemcpyHtoD(near + 4, words, PART - 4));
    CU(cuCtxSynchronize());
    CU(cuCtxSetCurrent(context));
    expect_words(near, PART, 0);
}
END_TEST

TEST(with_an_old_driver_unified_memory_takes_over)
{
    set("MOVER", "auto");
    set("EMULATOR_DRIVER_VERSION", "12040");
    start(0);

    CUdeviceptr memory = allocate_filled(3 * GPU_BYTES, 1);
    unsigned managed = 1;

    expect_words(memory, 3 * GPU_BYTES, 1);
    CU(cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, memory));
    CU(cuMemFree(memory));
    allocate(4);
    ck_assert_str_eq(stats().mover, "managed");
    EXPECT(managed == 0 && times_printed("so unified memory is used") == 1);
}
END_TEST

TEST(with_an_old_driver_the_vmm_mover_moves_nothing)
{
    set("EMULATOR_DRIVER_VERSION", "12020");
    start(0);

    CUdeviceptr memory = allocate_filled(3 * GPU_BYTES, 1);

    expect_words(memory, 3 * GPU_BYTES, 1);
    launch_add(new_stream(), AT(memory), 3 * GPU_BYTES, 1);
    CU(cuMemFree(memory));
    EXPECT(stats().evictions == 0 && times_printed("before CUDA 12.5") == 1 && wrong_words() == 0);
}
END_TEST

static const struct {
    const char *name, *value, *mover, *reason;
} obstacles[] = {
    {"PROBED", "none", "auto", "neither host frames nor unified memory"},
    {"PROBED", "vmm", "auto", "the vmm mover cannot get"},
    {"EMULATOR_VMM", "0", "vmm", "GPU 0 has no virtual memory management"},
    {"BUDGET", "lots", "vmm", "SPILLWAY_BUDGET: 'lots' is not a size"},
    {"ASSUME", "nothing", "vmm", "SPILLWAY_ASSUME"},
    {"EMULATOR_DRIVER_VERSION", "12000", "vmm", "the NVIDIA driver lacks"},
};

TEST_EACH(what_cannot_be_paged_passes_through_unless_strict, 2 * COUNT(obstacles))
{
    size_t available, total;
    CUdeviceptr memory;

    set(obstacles[_i / 2].name, obstacles[_i / 2].value);
    set("MOVER", obstacles[_i / 2].mover);
    set("STRICT", _i % 2 ? "1" : "0");
    set("ADVERTISE", "4M");
    start(0);
    spw_emu_fail("cuMemAddressReserve:1+:801");
    if (_i % 2) {
        ck_assert_int_eq(cuMemAlloc(&memory, PART), CUDA_ERROR_NOT_SUPPORTED);
        ck_assert_int_eq(cuMemAllocAsync(&memory, PART, NULL), CUDA_ERROR_NOT_SUPPORTED);
    } else {
        expect_words(allocate_filled(PART, 1), PART, 1);
        CU(cuMemGetInfo(&available, &total));
        EXPECT(total == GPU_BYTES && available == GPU_BYTES - PART);
        CU(cuDeviceTotalMem(&total, 0));
        EXPECT(total == GPU_BYTES);
        ck_assert_int_eq(cuMemAlloc(&memory, GPU_BYTES), CUDA_ERROR_OUT_OF_MEMORY);
    }
    EXPECT_IN(stderr_text(), obstacles[_i / 2].reason);
    ck_assert_int_eq(times_printed("spillway:"), 1);
}
END_TEST

TEST(one_variable_disables_it_all)
{
    CUdeviceptr memory;
    void *found;

    set("DISABLE", "1");
    start(0);
    ck_assert_int_eq(cuMemAlloc(&memory, 2 * GPU_BYTES), CUDA_ERROR_OUT_OF_MEMORY);
    CU(cuGetProcAddress("cuLaunchKernel", &found, 4000, 0, NULL));
    EXPECT(found == unhooked("cuLaunchKernel") && !*stderr_text());
}
END_TEST

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

TEST_EACH(a_drain_covers_every_context_until_it_ends, 2)
{
    start(0);

    CUcontext own = new_context();
    CUdeviceptr words = allocate_filled(PART, 1);
    CUstream stream = new_stream();

    stall_briefly(stream);
    launch_add(stream, AT(words), PART, 1);
    OK(spw_evict(AT(words), PART));
    CU(cuStreamQuery(stream));
    expect_words(words, PART, 2);
    CU(_i ? cuCtxDetach(own) : cuCtxDestroy(own));
    ck_assert_uint_eq(stats().allocated_bytes, 0);
    CU(cuMemFree(allocate_filled(2 * GPU_BYTES, 1)));
    EXPECT_NO_VIOLATION();
}
END_TEST

TEST_EACH(releasing_the_primary_context_spares_another_ones_memory, 2)
{
    set("MOVER", _i ? "managed" : "vmm");
    start(0);
    new_context();

    CUdeviceptr words = allocate_filled(2 * GPU_BYTES, 1);

    CU(cuDevicePrimaryCtxRelease(0));
    expect_first_word(words + GPU_BYTES, 1 + WORDS(GPU_BYTES));
}
END_TEST

static void *free_memory(void *memory)
{
    CU(cuMemFree((uintptr_t)memory));
    return NULL;
}

TEST(a_release_does_not_wait_for_a_free_on_another_gpu)
{
    CUcontext second = start_two();
    CUdeviceptr memory = allocate(PART);
    CUstream stream = new_stream();
    pthread_t thread;

    spw_emu_stall(stream, true);
    launch_fill(stream, AT(memory), PART, 1);
    CU(cuCtxSetCurrent(second));
    allocate(PART);
    EXPECT(pthread_create(&thread, NULL, free_memory, AT(memory)) == 0);
    WAIT_UNTIL(spw_emu_calls("cuEventSynchronize") > 0);
    CU(cuDevicePrimaryCtxRelease(1));
    ck_assert_uint_eq(stats().allocated_bytes, PART);
    spw_emu_stall(stream, false);
    pthread_join(thread, NULL);
}
END_TEST

TEST_EACH(a_plain_copy_between_gpus_comes_after_the_work_on_both, 2)
{
    gpu_configure("PEERS", _i);

    CUcontext second = start_two();
    CUdeviceptr near = allocate_filled(PART, 1);
    CUstream blocking;

    CU(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
    stall_briefly(blocking);
    launch_fill(blocking, AT(near), PART, 100);
    CU(cuCtxSetCurrent(second));

    CUdeviceptr far = allocate(PART);

    CU(cuMemcpy(far, near, PART));
    expect_words(far, PART, 100);
}
END_TEST

TEST(a_pools_peer_access_survives_remaps)
{
    const CUmemAccessDesc for_second = {{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 1},
                                        CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUcontext second = start_two();
    CUmemoryPool pool;
    CUdeviceptr memory;

    CU(cuDeviceGetDefaultMemPool(&pool, 0));
    CU(cuMemPoolSetAccess(pool, &for_second, 1));
    CU(cuMemAllocAsync(&memory, PART, NULL));
    OK(spw_evict(AT(memory), PART));
    CU(cuCtxSetCurrent(second));
    launch_fill(NULL, AT(memory), PART, 3);
    expect_words(memory, PART, 3);
}
END_TEST
