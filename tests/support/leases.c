#include "tests/support/leases.h"

void runtime_start(size_t budget, size_t host_limit, int seed)
{
    gpu_start(64 * CHUNK, seed);
    setenv("SPILLWAY_DEADLINE", "600000", 0);
    OK(spw_init(&(spw_options){.size = sizeof(spw_options),
                               .budget_bytes = budget * CHUNK,
                               .host_limit_bytes = host_limit * CHUNK,
                               .chunk_bytes = CHUNK,
                               .policy = "lru"}));
}

void runtime_finish(void)
{
    ck_assert_uint_eq(wrong_words(), 0);
    OK(spw_shutdown());
    EXPECT_NO_VIOLATION();

    struct spw_emu_counts left = spw_emu_counts();

    ck_assert_uint_eq(left.device_bytes, 0);
    ck_assert_uint_eq(left.host_bytes, own_pinned_bytes);
    ck_assert_uint_eq(left.handles + left.reservations, 0);
}

char *allocate(size_t chunks)
{
    void *data;

    OK(spw_malloc(&data, chunks * CHUNK));
    return data;
}

spw_stats stats(void)
{
    spw_stats now = {.size = sizeof now};

    OK(spw_get_stats(SPW_ALL_GPUS, &now));
    return now;
}

spw_lease lease_bytes(CUstream stream, const void *address, size_t bytes, spw_access access)
{
    spw_lease lease;

    OK(spw_acquire(&(spw_range){address, bytes, access, SPW_STREAM, 0}, 1, stream, &lease));
    return lease;
}

void fill_bytes(CUstream stream, void *address, size_t bytes, uint32_t first)
{
    spw_lease lease = lease_bytes(stream, address, bytes, SPW_OVERWRITE);

    launch_fill(stream, address, bytes, first);
    OK(spw_release(lease));
}

void add_bytes(CUstream stream, void *address, size_t bytes, uint32_t amount)
{
    spw_lease lease = lease_bytes(stream, address, bytes, SPW_WRITE);

    launch_add(stream, address, bytes, amount);
    OK(spw_release(lease));
}

void check_bytes(CUstream stream, const void *address, size_t bytes, uint32_t first)
{
    spw_lease lease = lease_bytes(stream, address, bytes, SPW_READ);

    launch_check(stream, address, bytes, first);
    OK(spw_release(lease));
}

void fill_each(CUstream stream, char *data, size_t chunks, uint32_t first)
{
    for (size_t i = 0; i < chunks; i++)
        fill_bytes(stream, data + i * CHUNK, CHUNK, first + (uint32_t)WORDS(i * CHUNK));
}

void add_each(CUstream stream, char *data, size_t chunks, uint32_t amount)
{
    for (size_t i = 0; i < chunks; i++)
        add_bytes(stream, data + i * CHUNK, CHUNK, amount);
}

void check_each(CUstream stream, const char *data, size_t chunks, uint32_t first)
{
    for (size_t i = 0; i < chunks; i++)
        check_bytes(stream, data + i * CHUNK, CHUNK, first + (uint32_t)WORDS(i * CHUNK));
}
