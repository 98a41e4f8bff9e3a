/* Copies between host memory and paged memory. */
#include "lib/runtime/runtime.h"

struct transfer {
    uintptr_t paged, host;
    size_t size;
    bool upload;
    spw_stream stream;

    /* Of the device. */
    uintptr_t base;
    size_t chunk_bytes;
    CUcontext context;
};

static spw_status describe(struct transfer *transfer)
{
    const void *paged = (const void *)transfer->paged;
    struct spw_allocation *allocation;
    struct spw_stream_ref stream;
    struct spw_device *device;

    if (!transfer->host)
        return SPW_FAIL(SPW_ERR_INVALID, "the host address is NULL");
    if (spw_runtime_device_at((const void *)transfer->host, &device) == SPW_OK)
        return SPW_FAIL(SPW_ERR_INVALID, "the host address is memory from spw_malloc");
    SPW_TRY(spw_runtime_device_at(paged, &device));
    SPW_TRY(spw_device_find(device, paged, transfer->size, &allocation));
    SPW_TRY(spw_stream_identify(transfer->stream, device->gpu.context, &stream));
    transfer->base = device->mover.base;
    transfer->chunk_bytes = device->mover.chunk_bytes;
    transfer->context = stream.context;
    return SPW_OK;
}

static spw_status copy_piece(const struct transfer *transfer, size_t offset, size_t size)
{
    CUdeviceptr paged = transfer->paged + offset, host = transfer->host + offset;
    spw_range range = {(const void *)(uintptr_t)paged, size,
                       transfer->upload ? SPW_OVERWRITE : SPW_READ, SPW_STREAM, 0};
    spw_lease lease;

    SPW_TRY(spw_acquire(&range, 1, transfer->stream, &lease));

    spw_status copied = SPW_CUDA(MemcpyAsync, transfer->upload ? paged : host,
                                 transfer->upload ? host : paged, size, transfer->stream);
    spw_status released = spw_release(lease);

    /* The caller has no handle to try again with, and an open lease would block the free. */
    if (released != SPW_OK)
        released = spw_release(lease);
    return copied != SPW_OK ? copied : released;
}

/* One chunk at a time: each piece then has one kind of frame, and a long copy needs no room. */
static spw_status copy(struct transfer transfer)
{
    struct spw_scope scope;
    spw_status status = SPW_OK;

    if (transfer.size == 0)
        return SPW_OK;
    spw_runtime_lock();
    SPW_TRY(spw_runtime_leave(describe(&transfer)));
    SPW_TRY(spw_context_enter(transfer.context, &scope));
    for (size_t done = 0, size; done < transfer.size && status == SPW_OK; done += size) {
        size =
            transfer.chunk_bytes - (transfer.paged + done - transfer.base) % transfer.chunk_bytes;
        size = size < transfer.size - done ? size : transfer.size - done;
        status = copy_piece(&transfer, done, size);
    }
    spw_context_leave(&scope);
    return status;
}

spw_status spw_upload(void *destination, const void *host_source, size_t size, spw_stream stream)
{
    return copy((struct transfer){.paged = (uintptr_t)destination,
                                  .host = (uintptr_t)host_source,
                                  .size = size,
                                  .upload = true,
                                  .stream = stream});
}

spw_status spw_download(void *host_destination, const void *source, size_t size, spw_stream stream)
{
    return copy((struct transfer){.paged = (uintptr_t)source,
                                  .host = (uintptr_t)host_destination,
                                  .size = size,
                                  .stream = stream});
}
