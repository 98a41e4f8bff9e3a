/*
 * The managed mover: the addresses are unified memory, and a move is advice and a prefetch. The
 * driver may still do as it likes, so the limits are only advice, and frames are only counted.
 *
 * A chunk that is served in place prefers the host and is mapped for the GPU, which then reads it
 * over the bus instead of faulting. A kept frame is the host's copy of a read-mostly range.
 */
#include "lib/mover/kinds.h"

static const CUmemLocation host = {.type = CU_MEM_LOCATION_TYPE_HOST};

static spw_status managed_open(struct spw_mover *mover)
{
    size_t granularity = mover->gpu->granularity;
    CUdeviceptr start;

    /* Pages are backed when first touched. Chunks are aligned, so that none shares a page. */
    SPW_TRY(SPW_CUDA(MemAllocManaged, &start, mover->chunk_count * mover->chunk_bytes + granularity,
                     CU_MEM_ATTACH_GLOBAL));
    mover->allocation = start;
    mover->base = (start + granularity - 1) / granularity * granularity;
    return SPW_OK;
}

static void managed_close(struct spw_mover *mover)
{
    if (mover->allocation)
        SPW_INSIST(MemFree, mover->allocation);
    spw_frames_count(&mover->device, -(int)mover->device.count);
    spw_frames_count(&mover->host, -(int)mover->host.count);
}

static spw_status advise(const struct spw_mover *mover, const struct spw_move *move,
                         CUmem_advise advice, CUmemLocation location)
{
    return SPW_PAGING(MemAdvise, spw_mover_address(mover, move->chunk), mover->chunk_bytes, advice,
                      location);
}

static spw_status prefetch(struct spw_mover *mover, const struct spw_move *move, CUmemLocation to)
{
    struct spw_mover_chunk *chunk = &mover->chunks[move->chunk];
    CUstream stream = move->to.place == SPW_DEVICE ? mover->to_device : mover->to_host;
    struct spw_fence *fence;

    SPW_TRY(spw_fence_order(chunk->ready, stream));
    SPW_TRY(SPW_PAGING(MemPrefetchAsync, spw_mover_address(mover, move->chunk), mover->chunk_bytes,
                       to, 0, stream));
    SPW_TRY(spw_fence_record(&mover->fences, stream, mover->gpu->context, &fence));
    spw_fence_set(&chunk->ready, fence);
    spw_fence_set(&fence, NULL);
    return SPW_OK;
}

static spw_status steer(struct spw_mover *mover, const struct spw_move *move)
{
    CUmemLocation gpu = spw_gpu_location(mover->gpu);
    CUmemLocation to = move->to.place == SPW_DEVICE ? gpu : host;

    if (move->from.place == SPW_NOWHERE)
        SPW_TRY(advise(mover, move, CU_MEM_ADVISE_SET_ACCESSED_BY, gpu));

    /* First, since of two copies it is the preferred one that outlives read-mostly. */
    if (spw_move_remaps(move))
        SPW_TRY(advise(mover, move, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, to));
    if (move->from.kept != move->to.kept)
        SPW_TRY(advise(
            mover, move,
            move->to.kept ? CU_MEM_ADVISE_SET_READ_MOSTLY : CU_MEM_ADVISE_UNSET_READ_MOSTLY, gpu));

    /* Dead contents have to go to the host too: before CUDA 13, nothing drops pages. */
    if (spw_move_remaps(move) && (move->to.place != SPW_NOWHERE || move->from.place == SPW_DEVICE))
        return prefetch(mover, move, to);
    return SPW_OK;
}

static void count(struct spw_mover *mover, struct spw_backing backing, int sign)
{
    spw_frames_count(&mover->device, backing.place == SPW_DEVICE ? sign : 0);
    spw_frames_count(&mover->host, backing.place == SPW_HOST || backing.kept ? sign : 0);
}

static spw_status managed_make(struct spw_mover *mover, struct spw_plan moves, spw_time deadline,
                               size_t *made)
{
    const struct spw_move *move = moves.moves;
    spw_status status = SPW_OK;

    /* It would be safe not to wait, but advice acts at once, and fetches would outrun evictions. */
    if (spw_move_remaps(move))
        status = spw_uses_wait_until(&mover->chunks[move->chunk].uses, deadline);
    if (status == SPW_OK)
        status = steer(mover, move);

    /* A chunk's first use needs nothing of the mover: the driver backs whatever is touched. */
    *made = status == SPW_OK || move->from.place == SPW_NOWHERE;
    if (*made == 0)
        return status;
    count(mover, move->from, -1);
    count(mover, move->to, 1);
    return SPW_OK;
}

const struct spw_mover_kind spw_mover_managed = {
    .name = "managed",
    .open = managed_open,
    .close = managed_close,
    .make = managed_make,
};

static spw_status unified_make(struct spw_mover *mover, struct spw_plan moves, spw_time deadline,
                               size_t *made)
{
    (void)deadline;
    count(mover, moves.moves->from, -1);
    count(mover, moves.moves->to, 1);
    *made = 1;
    return SPW_OK;
}

/* The benchmark's baseline: the same memory, left to the driver. */
const struct spw_mover_kind spw_mover_unified = {
    .name = "unified",
    .open = managed_open,
    .close = managed_close,
    .make = unified_make,
};
