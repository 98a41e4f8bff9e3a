#include "lib/memory/lease_check.h"

#include "lib/device/device.h"

#define EACH_CHECKED_PART(part, parts)                                                             \
    for (const struct spw_lease_part *(part) = (parts); (part); (part) = (part)->next)             \
        if ((part)->region->kind == SPW_REGION_LEASED)

void spw_lease_check_open(struct spw_device *device, uint32_t leased_chunks)
{
    for (uint32_t id = 0; id < leased_chunks; id++)
        device->mover.chunks[id].denial = SPW_DENY_ALL;
}

/*
 * A copy whose release fails falls back on cuStreamSynchronize, so this must not need that call
 * too. Unlike a fence, the event is always of the stream's own context, where a fault is reported.
 */
spw_status spw_lease_check_wait(const struct spw_lease_part *parts)
{
    CUevent event;

    SPW_TRY(SPW_CUDA(EventCreate, &event, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING));

    spw_status status = SPW_CUDA(EventRecord, event, parts->stream.handle);

    if (status == SPW_OK)
        SPW_WAITING(parts->region->device, status = SPW_CUDA(EventSynchronize, event));
    SPW_CLEAN_UP(EventDestroy, event);
    return status;
}

static spw_status allow_span(struct spw_mover *mover, const struct spw_span *span)
{
    enum spw_denial denial = span->access == SPW_READ ? SPW_DENY_WRITES : SPW_DENY_NOTHING;

    EACH_CHUNK (id, span, mover->chunk_bytes) {
        if (denial < mover->chunks[id].denial)
            SPW_TRY(spw_mover_deny(mover, id, denial));
    }
    return SPW_OK;
}

static spw_status allow_part(const struct spw_lease_part *part)
{
    struct spw_device *device = part->region->device;
    spw_status status = SPW_OK;

    SPW_TRY(spw_plan_lock(device));
    for (size_t i = 0; i < part->count && status == SPW_OK; i++)
        status = allow_span(&device->mover, &part->spans[i]);
    spw_plan_unlock(device);
    return status;
}

spw_status spw_lease_check_begin(const struct spw_lease_part *parts)
{
    EACH_CHECKED_PART (part, parts) {
        EACH_PART_CHUNK (id, part)
            part->region->device->mover.chunks[id].checked_leases++;
    }
    EACH_CHECKED_PART (part, parts)
        SPW_TRY(allow_part(part));
    return SPW_OK;
}

/*
 * Denying takes an unmap, so it must wait for the last of a chunk's leases. No write is lost for
 * that, since a chunk that was once open to writes stays dirty while any lease holds it.
 */
static void end_part(const struct spw_lease_part *part)
{
    struct spw_mover *mover = &part->region->device->mover;
    bool has_lock = spw_plan_lock(part->region->device) == SPW_OK;

    EACH_PART_CHUNK (id, part) {
        if (--mover->chunks[id].checked_leases == 0 && has_lock)
            (void)spw_mover_deny(mover, id, SPW_DENY_ALL);
    }
    if (has_lock)
        spw_plan_unlock(part->region->device);
}

void spw_lease_check_end(const struct spw_lease_part *parts)
{
    EACH_CHECKED_PART (part, parts)
        end_part(part);
}
