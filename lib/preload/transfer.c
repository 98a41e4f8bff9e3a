/* Deciding what a copy or a memset needs. pieces.c does it. */
#include "lib/preload/transfer.h"

#include "lib/preload/notes.h"
#include "lib/preload/start.h"
#include "lib/runtime/drain.h"
#include "lib/runtime/gated.h"

#define EACH_SIDE(side, transfer)                                                                  \
    for (__typeof__ (&(transfer)->to)(side) = &(transfer)->to; (side);                             \
         (side) = (side) == &(transfer)->to ? &(transfer)->from : NULL)

/* What is left to the driver only to have it refused. */
static bool is_malformed(const struct spw_transfer *transfer)
{
    EACH_SIDE (side, transfer) {
        if (side == &transfer->from && transfer->element)
            break;
        if (!side->array &&
            (!side->address ||
             ((transfer->height > 1 || transfer->depth > 1) && side->pitch < transfer->width) ||
             (transfer->depth > 1 && side->rows < transfer->height)))
            return true;
    }
    return spw_transfer_extent(transfer, &transfer->to) == 0 ||
           (transfer->element &&
            (transfer->to.address | (transfer->height > 1 ? transfer->to.pitch : 0)) %
                transfer->element);
}

/* With the lock. The driver would let a copy run on into the next allocation. */
static spw_status find_devices(struct spw_transfer *transfer, bool *must_sync)
{
    EACH_SIDE (side, transfer) {
        struct spw_allocation *allocation;

        if (!(side->device = spw_preload_device_at(side->address)))
            continue;
        SPW_TRY(spw_device_find(side->device, (const void *)(uintptr_t)side->address,
                                spw_transfer_extent(transfer, side), &allocation));
        *must_sync |= transfer->synchronous && spw_notes_of(allocation)->syncs_copies;
    }
    return SPW_OK;
}

/* With the lock. cuMemAlloc's memory can be copied from any GPU's stream, and mapped memory cannot.
 */
static spw_status admit_gpu(const struct spw_transfer *transfer, int gpu, bool *has_stranger)
{
    EACH_SIDE (side, transfer) {
        struct spw_device *device = side->device;
        int possible = 0;

        if (!device || device->gpu.device == gpu || device->gpu.peers & SPW_GPU_BIT(gpu))
            continue;
        device->users |= SPW_GPU_BIT(gpu);
        SPW_TRY(SPW_CUDA(DeviceCanAccessPeer, &possible, gpu, device->gpu.device));
        if (possible)
            SPW_TRY(spw_gated_add_peer(device, gpu));
        *has_stranger |= !possible && spw_mover_kind_remaps(device->mover.kind);
    }
    return SPW_OK;
}

static void fix_side(const struct spw_transfer *transfer, const struct spw_side *side)
{
    struct spw_allocation *allocation;
    struct spw_device *device = spw_preload_enter_at(side->address, &allocation);
    size_t extent = spw_transfer_extent(transfer, side);
    bool uniform = true;

    if (!device)
        return;

    /* Unfixed, it would be wrong after the next move. */
    spw_status status = spw_runtime_leave(spw_gated_fix(device, side->address, extent, &uniform));

    if (status != SPW_OK && status != SPW_ERR_POINTER && status != SPW_ERR_INVALID)
        spw_gate_halt();
    if (!uniform && !transfer->stream)
        SPW_SAY_ONCE("a graph's copy or memset node spans device and host memory, for which CUDA "
                     "promises nothing");
}

void spw_transfer_fix(const struct spw_transfer *transfer)
{
    EACH_SIDE (side, transfer)
        fix_side(transfer, side);
}

static bool has_frames(const struct spw_side *side)
{
    return side->device && spw_mover_kind_remaps(side->device->mover.kind);
}

/* Inside the gate. */
static bool is_on_device(const struct spw_transfer *transfer)
{
    EACH_SIDE (side, transfer) {
        size_t extent = spw_transfer_extent(transfer, side);
        bool on_host;

        if (has_frames(side) &&
            (spw_gated_run(side->device, side->address, extent, &on_host) < extent || on_host))
            return false;
    }
    return true;
}

/* What there is to know before the gate is entered. */
struct case_file {
    struct spw_stream_ref stream;
    bool capturing, has_stranger, must_sync;
};

static spw_status prepare(struct spw_transfer *transfer, struct case_file *file)
{
    struct spw_hints hints;

    SPW_TRY(find_devices(transfer, &file->must_sync));
    if (!transfer->to.device && !transfer->from.device)
        return SPW_OK;
    file->capturing = spw_open_captures > 0 && spw_stream_is_capturing(transfer->stream);
    if (spw_runtime.gpu_count > 1 &&
        spw_stream_locate(transfer->stream, NULL, &file->stream) == SPW_OK)
        SPW_TRY(admit_gpu(transfer, file->stream.gpu, &file->has_stranger));
    if (spw_prediction_is_wanted() && !file->capturing) {
        spw_hints_init(&hints);
        spw_transfer_hint(transfer, &hints);
        spw_predict(&hints);
    }
    return SPW_OK;
}

/* A plain copy with host memory has ended when it returns. One within the device need not have. */
static bool waits(const struct spw_transfer *transfer)
{
    bool with_host = (!transfer->to.device && transfer->to.on_host) ||
                     (!transfer->from.device && transfer->from.on_host);

    return transfer->synchronous && (with_host || transfer->to.context);
}

static spw_status wait_for_context(CUcontext context)
{
    struct spw_scope scope;

    SPW_TRY(spw_context_enter(context, &scope));

    spw_status status = SPW_CUDA(StreamSynchronize, CU_STREAM_LEGACY);

    spw_context_leave(&scope);
    return status;
}

/* In the stream's context. */
static spw_status make(struct spw_transfer *transfer, const struct case_file *file)
{
    spw_transfer_survey(transfer, file->stream.gpu);
    if (file->capturing && !spw_transfer_suits_kernel(transfer))
        spw_transfer_fix(transfer);

    /* The plain copy between contexts comes after the work in both. */
    EACH_SIDE (side, transfer) {
        if (transfer->synchronous && side->context)
            SPW_TRY(wait_for_context(side->context));
    }
    SPW_TRY(spw_gate_enter());

    spw_status status = spw_transfer_submit(transfer, &file->stream, file->capturing);

    spw_gate_leave();
    SPW_TRY(status);
    return file->must_sync || waits(transfer) ? SPW_CUDA(StreamSynchronize, transfer->stream)
                                              : SPW_OK;
}

bool spw_transfer_begin(struct spw_transfer *transfer, CUresult *result)
{
    struct case_file file = {0};
    struct spw_scope scope;

    if ((!spw_may_be_gated(transfer->to.address) && !spw_may_be_gated(transfer->from.address)) ||
        spw_gate_holds_caller())
        return false;

    bool is_odd = is_malformed(transfer);
    spw_status status = SPW_OK;

    if (!is_odd) {
        spw_runtime_lock();
        status = spw_runtime_leave(prepare(transfer, &file));
        if (status == SPW_OK && !transfer->to.device && !transfer->from.device)
            return false;
    }
    if (status == SPW_OK)
        status = spw_gate_enter();
    if (status == SPW_OK) {
        bool is_captured =
            file.capturing && (has_frames(&transfer->to) || has_frames(&transfer->from));

        transfer->in_gate =
            is_odd || (file.capturing && transfer->synchronous) ||
            (!is_captured && !file.must_sync && (!file.has_stranger || transfer->to.context) &&
             is_on_device(transfer)) ||
            spw_stream_locate(transfer->stream, NULL, &file.stream) != SPW_OK;
        if (transfer->in_gate)
            return false;
        spw_gate_leave();
        status = spw_context_enter(file.stream.context, &scope);
    }
    if (status == SPW_OK) {
        status = make(transfer, &file);
        spw_context_leave(&scope);
    }
    *result = spw_preload_result(status);
    return true;
}

void spw_transfer_end(const struct spw_transfer *transfer)
{
    if (transfer->in_gate)
        spw_gate_leave();
}

bool spw_transfers_enter_if_plain(void)
{
    if (spw_gate_enter() != SPW_OK)
        return false;
    if (!spw_prediction_is_wanted() && spw_open_captures == 0 && spw_runtime.gpu_count <= 1)
        return true;
    spw_gate_leave();
    return false;
}
