/* These tests cover advice, prefetches and discards of the process's own pageable memory. */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/emulator/fixture.h"

#define AT(address) ((void *)(uintptr_t)(address))

static const CUmemLocation host = {.type = CU_MEM_LOCATION_TYPE_HOST};

static CUdeviceptr map_at(CUdeviceptr address, size_t bytes)
{
    void *mapped = mmap(AT(address), bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);

    EXPECT(mapped != MAP_FAILED);
    return (uintptr_t)mapped;
}

/* Returns 32 chunks, which is twice the GPU. */
static CUdeviceptr start_with_memory(bool is_reachable)
{
    gpu_configure("PAGEABLE_ACCESS", is_reachable);
    start(0);
    return (map_at(0, 33 * CHUNK) + CHUNK - 1) / CHUNK * CHUNK;
}

TEST_EACH(system_memory_can_be_steered_only_where_the_gpu_reaches_it, 2)
{
    CUdeviceptr memory = start_with_memory(_i);
    int reaches;

    CU(cuDeviceGetAttribute(&reaches, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0));
    ck_assert_int_eq(reaches, _i);
    if (reaches) {
        CU(cuMemAdvise_v2(memory, CHUNK, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, device));
        ck_assert_uint_eq(spw_emu_counts().device_bytes, 0);
        EXPECT(munmap(AT(memory + CHUNK), CHUNK) == 0);
    }
    BREAKS(cuMemAdvise_v2(memory, 3 * CHUNK, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, device));
    BREAKS(cuMemPrefetchAsync_v2(memory, 3 * CHUNK, device, 0, NULL));
    BREAKS(cuMemPrefetchAsync_v2(base, CHUNK, device, 0, NULL));
    BREAKS(cuMemsetD8(memory, 0, CHUNK));
    BREAKS(cuMemcpyDtoD(memory, memory + 2 * CHUNK, CHUNK));
}
END_TEST

TEST(system_memory_holds_the_gpu_until_it_is_prefetched_away_or_unmapped)
{
    CUdeviceptr memory = start_with_memory(true), plain;

    CU(cuMemPrefetchAsync_v2(memory, 32 * CHUNK, device, 0, NULL));
    CU(cuCtxSynchronize());
    GIVES(cuMemAlloc(&plain, CHUNK), CUDA_ERROR_OUT_OF_MEMORY);
    CU(cuMemAdvise_v2(memory, 4 * CHUNK, CU_MEM_ADVISE_SET_READ_MOSTLY, device));
    CU(cuMemPrefetchAsync_v2(memory, 4 * CHUNK, host, 0, NULL));
    CU(cuCtxSynchronize());
    ck_assert_uint_eq(spw_emu_counts().device_bytes, 12 * CHUNK);
    ck_assert_uint_eq(spw_emu_counts().bytes_to_host, 4 * CHUNK);
    map_at(memory, 32 * CHUNK);
    CU(cuMemAlloc(&plain, 16 * CHUNK));
    EXPECT_NO_VIOLATION();
}
END_TEST

TEST(system_memory_moves_only_when_its_prefetch_runs)
{
    CUdeviceptr memory = start_with_memory(true);
    CUstream stream = new_stream();

    for (size_t leaves = 0; leaves < 2; leaves++) {
        spw_emu_stall(stream, true);
        CU(cuMemPrefetchAsync_v2(memory, CHUNK, leaves ? host : device, 0, stream));
        ck_assert_uint_eq(spw_emu_counts().device_bytes, leaves * CHUNK);
        spw_emu_stall(stream, false);
        CU(cuStreamSynchronize(stream));
        ck_assert_uint_eq(spw_emu_counts().device_bytes, (1 - leaves) * CHUNK);
    }
}
END_TEST

static const char *lacks_numa_policies(void)
{
    return syscall(SYS_get_mempolicy, NULL, NULL, 0UL, NULL, 0UL) == 0
               ? NULL
               : "this machine forbids get_mempolicy";
}

TEST_UNLESS(memory_that_is_mapped_anew_and_touched_is_not_charged_for_the_old,
            lacks_numa_policies())
{
    CUdeviceptr memory = start_with_memory(true);

    CU(cuMemPrefetchAsync_v2(memory, 2 * CHUNK, device, 0, NULL));
    CU(cuCtxSynchronize());
    memset(AT(map_at(memory, CHUNK)), 1, CHUNK);
    ck_assert_uint_eq(spw_emu_counts().device_bytes, CHUNK);
}
END_TEST

TEST(system_memory_must_outlive_its_prefetch)
{
    CUdeviceptr memory = start_with_memory(true);
    CUstream stream = new_stream();

    spw_emu_stall(stream, true);
    CU(cuMemPrefetchAsync_v2(memory, CHUNK, device, 0, stream));
    EXPECT(munmap(AT(memory), CHUNK) == 0);
    spw_emu_stall(stream, false);
    CU(cuCtxSynchronize());
    EXPECT_VIOLATION("has been unmapped");
}
END_TEST
