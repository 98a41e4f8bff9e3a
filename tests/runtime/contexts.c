/* These tests use leases with several contexts, stream capture and several GPUs. */
#include <pthread.h>

#include "tests/support/leases.h"

static CUcontext current(void)
{
    CUcontext now;

    CU(cuCtxGetCurrent(&now));
    return now;
}

TEST(a_thread_without_a_context_can_do_everything_and_gets_none)
{
    uint32_t word = 42, back = 0;
    void *data;

    runtime_start(4, 8, 0);
    CU(cuCtxSetCurrent(NULL));
    OK(spw_malloc_async(&data, CHUNK, NULL));
    OK(spw_upload(data, &word, 4, NULL));
    OK(spw_evict(data, CHUNK));
    OK(spw_download(&back, data, 4, NULL));
    OK(spw_free(data));
    ck_assert_uint_eq(back, 42);
    ck_assert_ptr_null(current());
    CU(cuCtxSetCurrent(context));
    runtime_finish();
}

TEST_EACH(a_programs_own_context_can_lease_and_then_be_destroyed, 5)
{
    runtime_start(4, 16, _i);

    CUcontext own = new_context();
    char *data = allocate(10);

    fill_each(new_stream(), data, 10, 3);
    ck_assert_ptr_eq(current(), own);
    CU(cuCtxDestroy(own));
    check_each(NULL, data, 10, 3);
    runtime_finish();
}

TEST(a_capturing_stream_is_refused_and_its_capture_survives_paging)
{
    CUgraph graph;
    CUgraphExec runnable;
    spw_lease lease;
    void *more;

    runtime_start(4, 16, 0);

    CUstream capturing = new_stream(), other = new_stream();
    char *data = allocate(10);
    spw_lease early = lease_bytes(capturing, data, 4, SPW_READ);

    CU(cuStreamBeginCapture(capturing, CU_STREAM_CAPTURE_MODE_GLOBAL));
    ck_assert_int_eq(spw_acquire(&(spw_range){data, 4, SPW_READ, 0, 0}, 1, capturing, &lease),
                     SPW_ERR_CAPTURING);
    ck_assert_int_eq(spw_release(early), SPW_ERR_CAPTURING);
    ck_assert_int_eq(spw_malloc_async(&more, 4, capturing), SPW_ERR_CAPTURING);
    launch_add(capturing, data, 10 * CHUNK, 1);
    fill_each(other, data, 10, 0);
    OK(spw_free(allocate(1)));
    CU(cuStreamEndCapture(capturing, &graph));
    OK(spw_release(early));

    CU(cuGraphInstantiate(&runnable, graph, 0));
    for (uint32_t replay = 1; replay < 4; replay++) {
        lease = lease_bytes(other, data, 10 * CHUNK, SPW_WRITE);
        CU(cuGraphLaunch(runnable, other));
        OK(spw_release(lease));
        check_each(other, data, 10, replay);
    }
    runtime_finish();
}

static void *release_elsewhere(void *lease)
{
    ck_assert_int_eq(spw_release(*(spw_lease *)lease), SPW_ERR_INVALID);
    return NULL;
}

TEST(a_per_thread_streams_lease_is_released_only_by_its_thread)
{
    pthread_t thread;

    runtime_start(4, 8, 0);

    spw_lease lease = lease_bytes(CU_STREAM_PER_THREAD, allocate(1), CHUNK, SPW_READ);

    pthread_create(&thread, NULL, release_elsewhere, &lease);
    pthread_join(thread, NULL);
    OK(spw_release(lease));
    runtime_finish();
}

TEST(each_gpu_has_its_own_budget_and_all_share_the_host_limit)
{
    spw_stats second = {.size = sizeof second};
    CUcontext other;
    spw_lease lease;
    void *refused;

    gpu_configure("DEVICES", 2);
    gpu_configure("PEERS", 0);
    runtime_start(4, 40, 0);

    char *here = allocate(12);

    fill_each(NULL, here, 12, 1);
    check_each(NULL, here, 12, 1);
    CU(cuDevicePrimaryCtxRetain(&other, 1));
    CU(cuCtxPushCurrent(other));

    char *there = allocate(32);

    ck_assert_int_eq(spw_malloc(&refused, CHUNK), SPW_ERR_NO_MEMORY);
    ck_assert_int_eq(spw_acquire(&(spw_range){here, 4, SPW_READ, 0, 0}, 1, NULL, &lease),
                     SPW_ERR_UNSUPPORTED);
    fill_each(NULL, there, 32, 2);
    check_each(NULL, there, 32, 2);
    OK(spw_get_stats(1, &second));
    ck_assert_uint_eq(second.misses, 64);
    CU(cuCtxPopCurrent(&other));

    check_each(NULL, here, 12, 1);
    OK(spw_free(there));
    allocate(28);
    ck_assert_uint_eq(spw_emu_counts().peak_device_bytes, 8 * CHUNK);
    ck_assert_uint_le(spw_emu_counts().peak_host_bytes, 40 * CHUNK + own_pinned_bytes);
    runtime_finish();
}
