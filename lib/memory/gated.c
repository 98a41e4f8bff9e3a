#include "lib/memory/gated.h"

#include <limits.h>

#include "lib/base/log.h"
#include "lib/base/size.h"
#include "lib/gate/drain.h"
#include "lib/gate/gate.h"
#include "lib/heap/placed.h"
#include "lib/memory/direct.h"

#define NO_STREAM ULLONG_MAX

/* The driver counts its own buffers from 1. */
#define FIRST_BUFFER_ID (1ULL << 48)

/* A retry may end an old back-off, or follow a refusal on the device or one on the host. */
enum { BACKING_TRIES = 4 };

/* Freeing */

static spw_status retire(struct spw_region *region, struct spw_allocation *allocation,
                         unsigned long long stream_id, struct spw_pending_free **pending)
{
    if (!(*pending = malloc(sizeof **pending)))
        return SPW_FAIL_MALLOC();
    **pending = (struct spw_pending_free){region, allocation, .stream_id = stream_id};
    allocation->freed = true;
    return SPW_OK;
}

static void take_back(struct spw_pending_free *pending)
{
    pending->allocation->freed = false;
    spw_uses_clear(&pending->uses);
    free(pending);
}

static spw_status free_now(struct spw_region *region, struct spw_allocation *allocation)
{
    allocation->freed = true;
    return spw_frees_await(&(struct spw_pending_free){.region = region, .allocation = allocation});
}

static spw_status free_after_all_work(struct spw_region *region, struct spw_allocation *allocation)
{
    struct spw_pending_free *pending;

    SPW_TRY(retire(region, allocation, NO_STREAM, &pending));
    spw_frees_resume_deferred(region->device);
    region->device->usage.waited_frees++;

    spw_status status = spw_frees_mark_all_work(pending);

    if (status == SPW_ERR_CAPTURING) {
        spw_frees_defer(pending);
        return SPW_OK;
    }
    if (status != SPW_OK) {
        take_back(pending);
        return status;
    }
    if (spw_open_captures > 0) {
        spw_frees_enqueue(pending);
        return SPW_OK;
    }
    status = spw_frees_await(pending);
    free(pending);
    return status;
}

static spw_status free_behind(struct spw_region *region, struct spw_allocation *allocation,
                              unsigned long long stream_id, struct spw_fence *fence)
{
    struct spw_span span = spw_allocation_span(allocation);
    struct spw_pending_free *pending;
    spw_status status;

    if (spw_ordered_free(region, allocation, stream_id, fence))
        return SPW_OK;
    SPW_TRY(retire(region, allocation, stream_id, &pending));

    /* Invariant 1: the addresses stay mapped until the stream's work has ended. */
    if ((status = spw_uses_note(&pending->uses, stream_id, fence)) != SPW_OK) {
        take_back(pending);
        return status;
    }

    /* The stream may get the allocation back before the free is finished. */
    spw_pins_drop(region->device, &span);
    spw_frees_enqueue(pending);
    return SPW_OK;
}

static spw_status free_in_order(struct spw_region *region, struct spw_allocation *allocation,
                                const struct spw_stream_ref *stream)
{
    struct spw_fence *fence;

    SPW_TRY(
        spw_fence_record(&region->device->mover.fences, stream->handle, stream->context, &fence));

    spw_status status = free_behind(region, allocation, stream->id, fence);

    spw_fence_set(&fence, NULL);
    return status;
}

spw_status spw_gated_free(struct spw_region *region, struct spw_allocation *allocation,
                          const struct spw_stream_ref *stream)
{
    struct spw_scope scope;

    SPW_TRY(spw_context_enter(stream ? stream->context : region->device->gpu.context, &scope));

    spw_status status = stream ? free_in_order(region, allocation, stream)
                        : spw_notes_of(allocation)->context
                            ? free_after_all_work(region, allocation)
                            : free_now(region, allocation);

    spw_context_leave(&scope);
    return status;
}

/* An allocation that cannot be freed now is queued. */
void spw_gated_discard(struct spw_region *region, struct spw_allocation *allocation)
{
    struct spw_pending_free *pending;

    if (free_now(region, allocation) != SPW_OK &&
        retire(region, allocation, NO_STREAM, &pending) == SPW_OK)
        spw_frees_enqueue(pending);
}

/* An allocation has no notes if it never got its frames. */
static CUcontext context_of(const struct spw_allocation *allocation)
{
    return allocation->notes ? spw_notes_of(allocation)->context : NULL;
}

void spw_gated_free_context(struct spw_device *device, CUcontext context)
{
    struct spw_allocation *next;

    for (uintptr_t from = 0; (next = spw_heap_next(device->regions.gated.heap, from));) {
        from = next->address + 1;
        if (!next->freed && (!context || context_of(next) == context))
            spw_gated_discard(&device->regions.gated, next);
    }
}

bool spw_gated_outlives(const struct spw_device *device, CUcontext context)
{
    EACH_ALLOCATION (each, device->regions.gated.heap) {
        if (context_of(each) != context)
            return true;
    }
    return device->regions.mapped.heap && spw_heap_placed(device->regions.mapped.heap)->count > 0;
}

/* Allocating */

static bool is_backed(const struct spw_device *device, const struct spw_span *span)
{
    EACH_CHUNK (id, span, device->mover.chunk_bytes) {
        if (spw_mover_is_stranded(&device->mover, id))
            return false;
    }
    return spw_pager_is_backed(device->pager, span);
}

static spw_status try_to_back(struct spw_device *device, struct spw_event event)
{
    const struct spw_span *span = event.spans;
    spw_status why = SPW_OK, moved;

    SPW_TRY(spw_limits_check_host(device));
    for (int tries = 0; tries < BACKING_TRIES; tries++) {
        event.in_place |= event.is_ordered && !spw_gate_may_move(&device->gate);
        spw_planner_page(device, &event, &moved);

        /* A late drain is not tried again. */
        event.in_place = event.is_ordered;
        EACH_CHUNK (id, span, device->mover.chunk_bytes) {
            spw_status rescued = spw_mover_rescue(&device->mover, id);

            moved = rescued != SPW_OK ? rescued : moved;
        }
        if (is_backed(device, span))
            return SPW_OK;
        why = moved != SPW_OK ? moved : why;
        spw_limits_adapt(device);
    }
    return why != SPW_OK
               ? why
               : SPW_FAIL(SPW_ERR_NO_MEMORY, "out of memory: the driver has no more frames");
}

/* The program will say where a handle's chunks lie, and who may reach them. */
static void prepare_placements(struct spw_mover *mover, const struct spw_span *span)
{
    EACH_CHUNK (id, span, mover->chunk_bytes)
        mover->chunks[id].placement =
            (struct spw_placement){.size = spw_span_overlap(span, id, mover->chunk_bytes)};
}

/* Gives a new allocation its frames. Until it has them, no pointer may be taken to be in it. */
static spw_status back(struct spw_region *region, struct spw_allocation *allocation,
                       bool is_ordered)
{
    struct spw_device *device = region->device;
    struct spw_span span = spw_allocation_span(allocation);
    bool remaps = spw_mover_kind_remaps(device->mover.kind);
    bool is_direct = spw_direct_covers(region, allocation);

    /* Work on other memory will not wait for a copy that a former tenant of the chunk began. */
    bool must_await_copies = spw_config.preload.direct_pointers && !is_direct;
    const struct spw_event event = {SPW_EVENT_BACK,
                                    &span,
                                    1,
                                    .in_place = is_ordered && spw_config.preload.in_place,
                                    .is_ordered = is_ordered,
                                    .is_hashed = remaps && !spw_config.preload.always_copy,
                                    .is_direct = is_direct};

    /* Frames that a stream has just freed are given out again even while another thread pages. */
    if (allocation->block && !must_await_copies && spw_planner_is_resident(device, &span, 1) &&
        is_backed(device, &span)) {
        spw_planner_plan(device, &event, &(struct spw_plan){0});
        return SPW_OK;
    }
    allocation->freed = true;
    SPW_TRY(spw_plan_lock(device));
    if (region->kind == SPW_REGION_MAPPED)
        prepare_placements(&device->mover, &span);

    uint32_t on_host = spw_pager_chunks_on_host(device->pager);
    spw_status status = try_to_back(device, event);

    if (status == SPW_OK && must_await_copies)
        status = spw_gate_await_copies(&device->gate);

    /* The driver may have refused frames that the card seemed to have room for. */
    device->card.has_outgrown |= spw_pager_chunks_on_host(device->pager) > on_host;

    /* A chunk that lingered on the host holds data again, though nothing has moved. */
    if (status == SPW_OK && spw_pager_resident_bytes(device->pager, &span) < span.size)
        spw_gate.spilled |= SPW_GPU_BIT(device->gpu.device);
    spw_plan_unlock(device);
    allocation->freed = status != SPW_OK;
    return status;
}

static spw_status allocate_and_back(struct spw_region *region, struct spw_wish wish,
                                    struct spw_allocation **allocation)
{
    struct spw_device *device = region->device;

    SPW_TRY(spw_region_allocate(region, wish, allocation));

    spw_status status = back(region, *allocation, wish.stream != NULL);

    if (status == SPW_OK) {
        spw_usage_note_peaks(device);
        return SPW_OK;
    }

    bool may_be_in_holes =
        region->kind == SPW_REGION_GATED && (*allocation)->address < device->trimming.holes_end;

    SPW_LOG(WARN, "GPU %d: found no frames for an allocation: %s", device->gpu.device,
            spw_last_error());
    spw_gated_discard(region, *allocation);
    if (!may_be_in_holes)
        return status;

    /* Holes can be filled only where their chunk lies, but a new chunk can go anywhere. */
    wish.floor = device->trimming.holes_end;
    return allocate_and_back(region, wish, allocation);
}

static spw_status reuse_or_allocate(struct spw_region *region, struct spw_wish wish,
                                    const struct spw_stream_ref *stream,
                                    struct spw_allocation **allocation)
{
    if (stream && (*allocation = spw_frees_reuse(region, wish.size, stream->id)))
        return SPW_OK;
    wish.stream = stream;
    spw_frees_resume_deferred(region->device);
    spw_frees_catch_up(region->device, wish.size);
    return allocate_and_back(region, wish, allocation);
}

unsigned long long spw_gated_next_buffer_id(void)
{
    static unsigned long long next_id = FIRST_BUFFER_ID;

    return next_id++;
}

struct spw_gated_notes *spw_gated_notes_make(size_t size, CUcontext context)
{
    struct spw_gated_notes *notes = malloc(sizeof *notes);

    if (notes)
        *notes = (struct spw_gated_notes){size, spw_gated_next_buffer_id(), .context = context};
    return notes;
}

spw_status spw_gated_allocate(struct spw_region *region, struct spw_wish wish, CUcontext context,
                              const struct spw_stream_ref *stream,
                              struct spw_allocation **allocation)
{
    const struct spw_device *device = region->device;
    struct spw_scope scope;

    SPW_ASSERT_NOT_HELD(GATE);
    SPW_TRY(spw_context_enter(device->gpu.context, &scope));

    struct spw_gated_notes *notes = spw_gated_notes_make(wish.size, context);
    spw_status status =
        notes ? reuse_or_allocate(region, wish, stream, allocation) : SPW_FAIL_MALLOC();

    spw_context_leave(&scope);
    if (status != SPW_OK) {
        free(notes);
        return status;
    }
    free((*allocation)->notes);
    (*allocation)->notes = notes;
    return SPW_OK;
}
