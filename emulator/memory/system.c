#include "emulator/memory/system.h"

#include <errno.h>
#include <linux/mempolicy.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "emulator/memory/registration.h"

/*
 * Each populated granule has an entry in both arrays, in order of address. Its witness is one of
 * its pages, which is resident and marked until the memory is unmapped.
 */
static uintptr_t *witnesses;
static struct emu_residence *granules;
static size_t count, capacity;

static uintptr_t round_down(uintptr_t address, size_t unit)
{
    return address - address % unit;
}

static uintptr_t page_of(uintptr_t address)
{
    return round_down(address, (size_t)getpagesize());
}

static bool is_resident(uintptr_t page)
{
    unsigned char state;

    return mincore((void *)page, 1, &state) == 0 && state & 1;
}

/* The mark is a NUMA policy that acts like the default, and that a new mapping does not have. */
static void mark(uintptr_t address, size_t bytes)
{
    syscall(SYS_mbind, page_of(address), address + bytes - page_of(address), MPOL_LOCAL, NULL, 0UL,
            0U);
}

/* A container may forbid NUMA policies, and then only residence tells. */
static bool is_alive(uintptr_t witness)
{
    int policy = MPOL_LOCAL;

    syscall(SYS_get_mempolicy, &policy, NULL, 0UL, witness, (unsigned long)MPOL_F_ADDR);
    return policy != MPOL_DEFAULT && is_resident(witness);
}

static bool is_mapped(uintptr_t address, size_t bytes)
{
    return msync((void *)page_of(address), address + bytes - page_of(address), MS_ASYNC) == 0;
}

/* The kernel reads the byte, so a page without access gives an error and no signal. */
static bool touch(uintptr_t page)
{
    static int sink = -1;

    if (sink < 0 && (sink = memfd_create("spillway-touches", MFD_CLOEXEC)) < 0)
        emu_die("cannot make a memfd: %s", strerror(errno));
    return pwrite(sink, (const void *)page, 1, 0) == 1;
}

/* Returns the index of the first granule that ends above an address. */
static size_t index_from(uintptr_t address)
{
    uintptr_t start = round_down(address, emu_settings.granularity);
    size_t low = 0, high = count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (witnesses[middle] >= start)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Returns the index just past the last granule of a range. */
static size_t index_past(uintptr_t address, size_t bytes)
{
    return index_from(address + bytes - 1 + emu_settings.granularity);
}

/* Moves the entries from one index on to another. */
static void shift(size_t from, size_t to)
{
    size_t moved = count - from;

    if (from == to)
        return;
    count = to + moved;
    if (count > capacity) {
        capacity = 2 * count;
        witnesses = emu_reallocate(witnesses, capacity * sizeof *witnesses);
        granules = emu_reallocate(granules, capacity * sizeof *granules);
    }
    memmove(witnesses + to, witnesses + from, moved * sizeof *witnesses);
    memmove(granules + to, granules + from, moved * sizeof *granules);
}

static void forget_unmapped(size_t first, size_t end, bool only_on_gpus)
{
    size_t kept = first;

    for (size_t i = first; i < end; i++) {
        if ((only_on_gpus && !granules[i].on_gpu) || is_alive(witnesses[i])) {
            witnesses[kept] = witnesses[i];
            granules[kept++] = granules[i];
        } else {
            emu_residence_leave_gpu(&granules[i]);
        }
    }
    shift(end, kept);
}

void emu_system_refund_unmapped(void)
{
    forget_unmapped(0, count, true);
}

void emu_system_refund_before_charging(int device, size_t bytes)
{
    if (count > 0 &&
        (emu_machine_used(device, 1) + bytes > emu_settings.memory ||
         emu_machine_used(0, EMU_MAX_DEVICES) + bytes > emu_machine->peak_device_bytes))
        emu_system_refund_unmapped();
}

bool emu_is_system_memory(uintptr_t address)
{
    return emu_settings.pageable_access && !emu_mapping_at(address) && !emu_is_reserved(address) &&
           !emu_registration_at(address);
}

CUresult emu_system_check(uintptr_t address, size_t bytes)
{
    const struct emu_mapping *next = emu_mapping_from(address);

    EMU_REQUIRE(address + bytes > address && (!next || next->address >= address + bytes) &&
                    emu_is_system_memory(address + bytes - 1) && is_mapped(address, bytes),
                "the range is not all valid system memory");
    forget_unmapped(index_from(address), index_past(address, bytes), false);
    return CUDA_SUCCESS;
}

CUresult emu_system_populate(uintptr_t address, size_t bytes, struct emu_granules *found)
{
    size_t unit = emu_settings.granularity, first = index_from(address), index = first;

    mark(address, bytes);
    for (uintptr_t at = address; at < address + bytes; at = round_down(at, unit) + unit, index++) {
        if (index < count && witnesses[index] / unit == at / unit)
            continue;

        /* What the process has touched by itself is taken to be on the host. */
        bool was_touched = is_resident(page_of(at));

        EMU_REQUIRE(touch(page_of(at)), "the host cannot access %p", (void *)at);
        shift(index, index + 1);
        witnesses[index] = page_of(at);
        granules[index] = (struct emu_residence){.on_host = was_touched};
    }
    *found = (struct emu_granules){granules + first, granules + index};
    return CUDA_SUCCESS;
}

static void prefetch(const struct emu_transfer *transfer, CUmemLocation to)
{
    struct emu_granules range;

    if (to.type == CU_MEM_LOCATION_TYPE_DEVICE)
        emu_system_refund_before_charging(to.id, transfer->bytes);
    if (emu_system_populate(transfer->to, transfer->bytes, &range) == CUDA_SUCCESS)
        emu_granules_migrate(range, to);
}

void emu_system_run(const struct emu_work *work)
{
    const struct emu_transfer *transfer = &work->transfer;

    if (!is_mapped(transfer->to, transfer->bytes))
        emu_report("a prefetch or discard runs after its system memory has been unmapped");
    else if (transfer->pattern)
        memset((void *)(uintptr_t)transfer->to, (uint8_t)transfer->pattern, transfer->bytes);
    else
        prefetch(transfer, work->destination);
}
