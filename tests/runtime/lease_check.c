/* These tests cover --check-leases on the linked API. */
#include "tests/support/leases.h"

enum { SEEDS = 20, CHUNKS = 16 };

/* On odd seeds, the chunk of the mistake lies on the host. */
static char *start_checked(CUstream *stream, int seed)
{
    setenv("SPILLWAY_CHECK_LEASES", "1", 1);
    EXPECT(freopen("printed", "w", stderr));
    runtime_start(4, 64, seed);

    char *data = allocate(CHUNKS);

    *stream = new_stream();
    fill_each(*stream, data, CHUNKS, 0);
    return data;
}

static char *chunk_for(char *data, int seed)
{
    return data + (seed % 2 ? 1 : CHUNKS - 1) * CHUNK;
}

static void expect_message(const char *verb, const char *start, size_t size, const char *address,
                           const char *cause)
{
    char wanted[256], printed[2048] = "";
    FILE *file = fopen("printed", "r");

    snprintf(wanted, sizeof wanted, "a kernel %s %p, byte %td of the allocation of %zu at %p, %s",
             verb, (void *)address, address - start, size, (void *)start, cause);
    if (LOGS_FAULTS)
        ck_assert_str_eq(spw_last_error(), wanted);
    else
        EXPECT_IN(spw_last_error(), "The driver does not say which");
    EXPECT(fread(printed, 1, sizeof printed - 1, file) > 0);
    fclose(file);
    EXPECT_IN(printed, spw_last_error());
}

TEST_EACH(a_write_under_a_read_lease_fails_its_release, SEEDS)
{
    CUstream stream;
    char *data = start_checked(&stream, _i), *word = chunk_for(data, _i) + 40;
    spw_lease lease = lease_bytes(stream, data, CHUNKS * CHUNK, SPW_READ);

    launch_add(stream, word, 4, 1);
    ck_assert_int_eq(spw_release(lease), SPW_ERR_DRIVER);
    expect_message("wrote", data, CHUNKS * CHUNK, word, "under a read lease");
}

TEST_EACH(a_use_with_no_lease_fails_the_next_acquire, SEEDS)
{
    CUstream stream;
    char *data = start_checked(&stream, _i), *word = chunk_for(data, _i) + 8;
    spw_range range = {data, CHUNKS * CHUNK, SPW_WRITE, SPW_STREAM, 0};
    spw_lease lease;

    EXPECT(wrong_words() == 0);
    launch_check(stream, word, 4, 0);
    ck_assert_int_eq(spw_acquire(&range, 1, stream, &lease), SPW_ERR_DRIVER);
    expect_message("touched", data, CHUNKS * CHUNK, word, "under no lease");
}

TEST(a_mistake_on_a_stream_of_the_programs_own_context_fails_its_release)
{
    CUstream stream;
    char *data = start_checked(&stream, 0);

    new_context();
    stream = new_stream();

    spw_lease lease = lease_bytes(stream, data, CHUNK, SPW_READ);

    launch_add(stream, data, 4, 1);
    ck_assert_int_eq(spw_release(lease), SPW_ERR_DRIVER);
    expect_message("wrote", data, CHUNKS * CHUNK, data, "under a read lease");
}

TEST(a_lease_hides_no_mistake_on_a_small_neighbour)
{
    CUstream stream;
    void *in, *out;
    spw_lease lease;

    start_checked(&stream, 0);
    OK(spw_malloc(&in, 100));
    OK(spw_malloc(&out, 100));
    OK(spw_acquire(
        (spw_range[]){{in, 100, SPW_READ, SPW_REUSE, 0}, {out, 100, SPW_WRITE, SPW_REUSE, 0}}, 2,
        stream, &lease));
    launch_fill(stream, out, 100, 0);
    launch_fill(stream, in, 4, 0);
    ck_assert_int_eq(spw_release(lease), SPW_ERR_DRIVER);
    expect_message("wrote", in, 100, in, "under a read lease");
}

TEST(pinned_memory_needs_a_lease_too_and_a_free_names_the_mistake)
{
    CUstream stream;
    char *data = start_checked(&stream, 0);

    OK(spw_pin(data, CHUNK));
    launch_fill(stream, data, 4, 0);
    ck_assert_int_eq(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    ck_assert_int_eq(spw_free(data), SPW_ERR_DRIVER);
    expect_message("touched", data, CHUNKS * CHUNK, data, "under no lease");
}

TEST(a_driver_that_logs_no_address_still_gets_a_message)
{
    CUstream stream;
    char *data = start_checked(&stream, 0);

    if (LOGS_FAULTS)
        spw_emu_fail("cuLogsDumpToMemory:1+");
    launch_fill(stream, data, 4, 0);
    ck_assert_int_eq(spw_synchronize(data, stream), SPW_ERR_DRIVER);
    EXPECT_IN(spw_last_error(), "perhaps under no lease, or by a write under a read lease");
}

TEST_EACH(leases_that_nest_or_overlap_keep_what_each_allows, 4)
{
    CUstream stream;
    char *data = start_checked(&stream, _i);
    CUstream other = new_stream();
    spw_lease reading = lease_bytes(other, data, CHUNKS * CHUNK, SPW_READ);
    uint32_t word;

    add_bytes(stream, data, 2 * CHUNK, 5);
    launch_check(other, data, 2 * CHUNK, 5);

    spw_lease writing = lease_bytes(stream, data + 2 * CHUNK, CHUNK, SPW_WRITE);

    OK(spw_release(reading));
    launch_fill(stream, data + 2 * CHUNK, CHUNK, 7);
    OK(spw_release(writing));
    OK(spw_evict(data, CHUNKS * CHUNK));
    OK(spw_download(&word, data + 2 * CHUNK + 4, sizeof word, stream));
    OK(spw_synchronize(data, stream));
    ck_assert_uint_eq(word, 8);
    runtime_finish();
}

TEST(many_small_allocations_come_to_share_chunks)
{
    CUstream stream;
    void *small;

    start_checked(&stream, 0);
    for (int i = 0; i < 500; i++) {
        OK(spw_malloc(&small, 256));
        fill_bytes(stream, small, 256, 0);
    }
    ck_assert_int_eq(spw_malloc(&small, 45 * CHUNK), SPW_ERR_NO_MEMORY);
    EXPECT_IN(spw_last_error(), "--check-leases gives each allocation whole chunks");
    runtime_finish();
}

TEST(only_the_vmm_mover_can_check_leases)
{
    setenv("SPILLWAY_CHECK_LEASES", "1", 1);
    gpu_start(16 * CHUNK, 0);
    ck_assert_int_eq(spw_init(&(spw_options){sizeof(spw_options), .mover = "managed"}),
                     SPW_ERR_INVALID);
    EXPECT_IN(spw_last_error(), "--check-leases needs the vmm mover");
}
