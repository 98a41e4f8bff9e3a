/* These tests cover segments and scratch memory within one process. */
#include <pthread.h>
#include <unistd.h>

#include "tests/support/leases.h"

static void *open_segment(size_t chunks, int expected_to_fill)
{
    void *address;
    int must_fill;

    OK(spw_segment_open("table", chunks * CHUNK, &address, &must_fill));
    ck_assert_int_eq(must_fill, expected_to_fill);
    return address;
}

TEST_EACH(sealing_waits_for_the_fill_and_the_segment_then_never_moves, 6)
{
    size_t chunks = _i % 2 ? 24 : 4;

    runtime_start(16, 64, _i);

    char *segment = open_segment(chunks, 1), *other = allocate(30);

    fill_bytes(new_stream(), segment, chunks * CHUNK, 7);
    OK(spw_segment_seal(segment));

    char *again = open_segment(chunks, 0);
    uint64_t on_device = stats().shared_device_bytes;

    fill_each(NULL, other, 30, 1);
    check_each(new_stream(), again, chunks, 7);
    OK(spw_segment_close(segment));
    check_each(NULL, other, 30, 1);
    check_each(NULL, again, chunks, 7);
    EXPECT(stats().shared_bytes == chunks * CHUNK && stats().shared_device_bytes == on_device);
    ck_assert_uint_le(spw_emu_counts().peak_device_bytes, 16 * CHUNK);
    OK(spw_segment_close(again));
    EXPECT(stats().shared_bytes == 0 && stats().peak_shared_bytes == chunks * CHUNK);
    open_segment(1, 1);
    runtime_finish();
}

TEST_EACH(closing_waits_for_other_contexts_and_leaves_a_capture_alone, 4)
{
    CUcontext own;
    CUgraph graph;

    runtime_start(8, 8, _i);

    char *segment = open_segment(2, 1);
    CUstream capturing = new_stream();

    new_context();
    fill_each(new_stream(), segment, 2, 3);
    CU(cuCtxPopCurrent(&own));
    CU(cuStreamBeginCapture(capturing, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(spw_segment_seal(segment));
    CU(cuStreamEndCapture(capturing, &graph));
    CU(cuCtxPushCurrent(own));
    check_each(new_stream(), segment, 2, 3);
    CU(cuCtxPopCurrent(&own));
    OK(spw_segment_close(segment));
    runtime_finish();
}

/*
 * Each driver call fails at its first, second or third use. A failed export must not fail the open,
 * since the joiner asks the segment's member again.
 */
TEST_EACH(a_failing_driver_leaves_nothing_of_a_segment, 7 * 3)
{
    static const char *const calls[] = {"cuMemCreate",
                                        "cuMemMap",
                                        "cuMemSetAccess",
                                        "cuMemUnmap",
                                        "cuMemRelease",
                                        "cuMemAddressFree",
                                        "cuMemExportToShareableHandle"};
    char rule[64];
    void *made, *joined;
    int must_fill;

    runtime_start(4, 16, 0);
    snprintf(rule, sizeof rule, "%s:%d", calls[_i / 3], 1 + _i % 3);
    spw_emu_fail(rule);

    uint64_t failing_call = spw_emu_calls(calls[_i / 3]) + 1 + _i % 3;

    if (spw_segment_open("table", 6 * CHUNK, &made, &must_fill) != SPW_OK)
        made = open_segment(6, 1);
    fill_each(NULL, made, 6, 1);
    if (spw_segment_seal(made) != SPW_OK)
        OK(spw_segment_seal(made));
    if (_i / 3 == 6 || spw_segment_open("table", 6 * CHUNK, &joined, &must_fill) != SPW_OK)
        joined = open_segment(6, 0);
    check_each(NULL, joined, 6, 1);

    /* The first segment has only two frames, so it takes another to reach a third cuMemCreate. */
    if (spw_segment_open("other", CHUNK, &made, &must_fill) != SPW_OK)
        OK(spw_segment_open("other", CHUNK, &made, &must_fill));
    runtime_finish();
    ck_assert_uint_ge(spw_emu_calls(calls[_i / 3]), failing_call);
}

static void *open_and_close(void *unused)
{
    for (int i = 0; i < 200; i++)
        OK(spw_segment_close(open_segment(1, 1)));
    return unused;
}

/* A forked child that kept the segment's socket open would make the next open wait forever. */
TEST(children_forked_meanwhile_keep_nothing_of_a_segment)
{
    pthread_t opener;
    int ends[2];

    runtime_start(8, 8, 0);
    OK(spw_segment_close(open_segment(1, 1)));
    EXPECT(pipe(ends) == 0 && pthread_create(&opener, NULL, open_and_close, NULL) == 0);
    for (int i = 0; i < 50; i++) {
        if (fork() == 0)
            _exit(close(ends[1]) != 0 || read(ends[0], &(char){0}, 1) != 0);
    }
    pthread_join(opener, NULL);
    open_segment(1, 1);
    close(ends[1]);
    runtime_finish();
}

TEST(a_sealed_segment_cannot_be_written)
{
    spw_lease lease;

    runtime_start(8, 8, 0);

    void *segment = open_segment(1, 1);

    OK(spw_segment_seal(segment));
    ck_assert_int_eq(spw_acquire(&(spw_range){segment, 4, SPW_WRITE, 0, 0}, 1, NULL, &lease),
                     SPW_ERR_INVALID);
    launch_fill(NULL, segment, 4, 0);
    ck_assert_int_eq(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST(misuse_of_a_segment_changes_nothing)
{
    void *address;
    int must_fill;

    runtime_start(8, 8, 0);

    char *segment = open_segment(2, 1);
    spw_lease lease = lease_bytes(NULL, segment, 4, SPW_WRITE);

    ck_assert_int_eq(spw_segment_open("", 1, &address, &must_fill), SPW_ERR_INVALID);
    ck_assert_int_eq(spw_segment_open("table", 2 * CHUNK, &address, &must_fill), SPW_ERR_STATE);
    ck_assert_int_eq(spw_segment_seal(segment), SPW_ERR_LEASED);
    ck_assert_int_eq(spw_segment_close(segment + 1), SPW_ERR_POINTER);
    ck_assert_int_eq(spw_free(segment), SPW_ERR_POINTER);
    OK(spw_release(lease));
    fill_each(NULL, segment, 2, 3);
    OK(spw_segment_seal(segment));
    ck_assert_int_eq(spw_segment_seal(segment), SPW_ERR_STATE);
    check_each(NULL, segment, 2, 3);
    runtime_finish();
}

TEST(scratch_is_dropped_without_a_copy)
{
    void *scratch;

    runtime_start(8, 32, 0);

    char *kept = allocate(2);

    fill_each(NULL, kept, 2, 5);
    for (int task = 0; task < 3; task++) {
        OK(spw_malloc_scratch(&scratch, 4 * CHUNK));
        fill_each(NULL, scratch, 4, 0);
        OK(spw_malloc_scratch(&scratch, 100));
        EXPECT(stats().scratch_bytes == 4 * CHUNK + 100 && stats().workspace_bytes == 2 * CHUNK);
        OK(spw_free_scratch());
    }
    check_each(NULL, kept, 2, 5);
    EXPECT(stats().scratch_bytes == 0 && stats().allocated_bytes == 2 * CHUNK &&
           stats().bytes_to_host == 0);
    ck_assert_int_eq(spw_free(scratch), SPW_ERR_POINTER);
    runtime_finish();
}
