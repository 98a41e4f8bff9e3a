/* Opening a device, and finding things in it. */
#include <stdlib.h>

#include "lib/runtime/runtime.h"
#include "lib/status/size.h"

static spw_status choose_sizes(struct spw_device *device)
{
    const struct spw_gpu *gpu = &device->gpu;
    size_t free_bytes;

    SPW_TRY(spw_gpu_free_bytes(gpu, &free_bytes));

    struct spw_machine_sizes machine = {
        .total_bytes = gpu->total_bytes,
        .free_bytes = free_bytes,
        .granularity = gpu->granularity,
        .host_limit_bytes = spw_mover_kind_can_evict(spw_runtime.settings.mover, gpu)
                                ? spw_runtime.host_limit_bytes
                                : 0,
    };

    return spw_sizing_choose(&spw_runtime.settings, &machine, &device->sizing);
}

static spw_status open_tables(struct spw_device *device)
{
    const struct spw_mover *mover = &device->mover;

    device->pager =
        spw_pager_create(spw_runtime.settings.policy, mover->chunk_bytes, mover->chunk_count);
    device->moving = calloc(mover->chunk_count, sizeof *device->moving);
    if (!device->pager || !device->moving)
        return SPW_FAIL_MALLOC();
    spw_limits_apply(device);
    return spw_heap_create(mover->base, mover->chunk_bytes, mover->chunk_count, &device->heap);
}

static void close_parts(struct spw_device *device)
{
    for (struct spw_retired *retired; (retired = device->oldest_retired); free(retired)) {
        device->oldest_retired = retired->next;
        spw_uses_clear(&retired->uses);
    }
    for (struct spw_pin *pin; (pin = device->pins); free(pin))
        device->pins = pin->next;
    spw_heap_destroy(device->heap);
    free(device->moving);
    spw_pager_destroy(device->pager);
    spw_mover_close(&device->mover);
}

static spw_status open_parts(struct spw_device *device)
{
    const struct spw_sizing *sizing = &device->sizing;

    SPW_TRY(choose_sizes(device));

    uint64_t chunks = spw_heap_chunks_for(sizing->most_device_frames + sizing->most_host_frames);

    SPW_TRY(spw_mover_open(&device->mover, spw_runtime.settings.mover, &device->gpu,
                           sizing->chunk_bytes, (uint32_t)chunks, &spw_runtime.totals));

    spw_status status = open_tables(device);

    if (status != SPW_OK)
        close_parts(device);
    return status;
}

spw_status spw_device_open(int gpu, struct spw_device **opened)
{
    struct spw_device *device = calloc(1, sizeof *device);
    struct spw_scope scope;

    if (!device)
        return SPW_FAIL_MALLOC();

    spw_status status = spw_gpu_open(gpu, &device->gpu);

    if (status == SPW_OK) {
        status = spw_context_enter(device->gpu.context, &scope);
        if (status == SPW_OK) {
            status = open_parts(device);
            spw_context_leave(&scope);
        }
        if (status != SPW_OK)
            spw_gpu_close(&device->gpu);
    }
    if (status == SPW_OK)
        *opened = device;
    else
        free(device);
    return status;
}

void spw_device_close(struct spw_device *device)
{
    struct spw_scope scope;

    if (!device)
        return;

    bool entered = spw_context_enter(device->gpu.context, &scope) == SPW_OK;

    close_parts(device);
    if (entered)
        spw_context_leave(&scope);
    spw_gpu_close(&device->gpu);
    free(device);
}

spw_status spw_device_find(struct spw_device *device, const void *address, size_t size,
                           struct spw_allocation **allocation)
{
    struct spw_allocation *found = spw_heap_find(device->heap, (uintptr_t)address);

    if (!found || found->freed)
        return SPW_FAIL(SPW_ERR_POINTER, "%p is in no live allocation of GPU %d", address,
                        device->gpu.device);
    if (size == 0)
        return SPW_FAIL(SPW_ERR_INVALID, "the range at %p is empty", address);
    if (size > found->address + found->size - (uintptr_t)address)
        return SPW_FAIL(SPW_ERR_INVALID, "%zu bytes at %p run past the end of an allocation of %zu",
                        size, address, found->size);
    *allocation = found;
    return SPW_OK;
}

spw_status spw_device_resolve(struct spw_device *device, const spw_range *range,
                              struct spw_span *span, struct spw_allocation **allocation)
{
    if (range->access < SPW_READ || range->access > SPW_OVERWRITE)
        return SPW_FAIL(SPW_ERR_INVALID, "a range needs SPW_READ, SPW_WRITE or SPW_OVERWRITE");
    if ((unsigned)range->pattern > SPW_SPARSE)
        return SPW_FAIL(SPW_ERR_INVALID, "a range needs SPW_REUSE, SPW_STREAM or SPW_SPARSE");
    if (range->pattern == SPW_SPARSE && !(range->fraction > 0 && range->fraction <= 1))
        return SPW_FAIL(SPW_ERR_INVALID, "a sparse range needs a fraction above 0 and up to 1");
    SPW_TRY(spw_device_find(device, range->address, range->size, allocation));
    *span = spw_device_span(device, (uintptr_t)range->address, range->size);
    span->access = range->access;
    span->pattern = range->pattern;
    span->fraction = range->fraction;
    return SPW_OK;
}
