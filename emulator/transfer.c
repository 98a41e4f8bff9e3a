#include "emulator/transfer.h"

#include <string.h>
#include <sys/mman.h>

#include "emulator/memory.h"
#include "emulator/stream.h"

/* What one side of a transfer lies in. */
struct side {
    enum { PAGEABLE, PINNED, DEVICE } kind;
    bool cpu_may; /* do what the transfer does there */
};

/* What an entry point says of a side. */
enum expected { EITHER, HOST_POINTER, DEVICE_POINTER };

/* `device` is EMU_CPU to ask about no GPU's rights. */
static CUresult examine(uintptr_t address, size_t bytes, int rights, int device, struct side *side)
{
    const struct emu_mapping *first = emu_mapping_at(address), *mapping;

    *side = (struct side){PAGEABLE, true};
    EMU_REQUIRE(address && address + bytes > address, "%p is no address", (void *)address);
    if (!first && !emu_is_reserved(address))
        return CUDA_SUCCESS;
    for (uintptr_t at = address; at < address + bytes; at = mapping->address + mapping->size) {
        mapping = emu_mapping_at(at);
        EMU_REQUIRE(mapping && first, "it touches %p, which is not mapped", (void *)at);
        EMU_REQUIRE(!first->owner || address + bytes <= first->address + first->asked_size,
                    "it runs past the end of the allocation at %p", (void *)first->address);

        /* cuMemAlloc's memory can be copied from any GPU, with or without peer access. */
        EMU_REQUIRE(device == EMU_CPU || mapping->owner ||
                        (mapping->rights[device] & rights) == rights,
                    "it touches %p, %s", (void *)at, emu_memory_explain(at, device));
        EMU_REQUIRE(emu_frame_is_on_host(mapping->frame) == emu_frame_is_on_host(first->frame),
                    "it spans device and host frames at %p, for which nothing is promised",
                    (void *)at);
        side->kind = emu_frame_is_on_host(mapping->frame) ? PINNED : DEVICE;
        side->cpu_may &= (mapping->rights[EMU_CPU] & rights) == rights;
    }
    return CUDA_SUCCESS;
}

static uint8_t kinds_of(struct side to, struct side from)
{
    return (uint8_t)(1 + to.kind * (DEVICE + 1) + from.kind);
}

CUresult emu_transfer_admit(const struct emu_transfer *transfer, int device,
                            enum emu_engine *engine)
{
    struct side to, from = {DEVICE, false};

    EMU_TRY(examine(transfer->to, transfer->bytes, PROT_WRITE, device, &to));
    if (transfer->from)
        EMU_TRY(examine(transfer->from, transfer->bytes, PROT_READ, device, &from));
    else
        EMU_REQUIRE(to.kind != PAGEABLE, "%p is pageable memory", (void *)(uintptr_t)transfer->to);
    EMU_REQUIRE(to.kind == DEVICE || from.kind == DEVICE || (to.cpu_may && from.cpu_may),
                "the CPU may do a copy within the host, and has no access to the host frame");

    EMU_REQUIRE(!transfer->kinds || transfer->kinds == kinds_of(to, from),
                "a copy's memory has moved between device and host since it was captured");

    *engine = (to.kind == DEVICE) == (from.kind == DEVICE) ? EMU_COMPUTE
              : to.kind == DEVICE                          ? EMU_TO_DEVICE
                                                           : EMU_TO_HOST;
    if (*engine == EMU_TO_DEVICE)
        emu_machine->bytes_to_device += transfer->bytes;
    if (*engine == EMU_TO_HOST)
        emu_machine->bytes_to_host += transfer->bytes;
    return CUDA_SUCCESS;
}

/* Where the bytes at an address really are, or NULL. Cuts `bytes` down to one mapping. */
static char *locate(uintptr_t address, bool pageable, size_t *bytes)
{
    const struct emu_mapping *mapping = emu_mapping_at(address);

    if (!mapping)
        return pageable ? (char *)address : NULL;

    size_t inside = address - mapping->address;

    *bytes = *bytes < mapping->size - inside ? *bytes : mapping->size - inside;
    return mapping->frame->window + inside;
}

static void fill(char *to, size_t bytes, uint32_t pattern)
{
    size_t filled = bytes < sizeof pattern ? bytes : sizeof pattern;

    for (memcpy(to, &pattern, filled); filled < bytes; filled *= 2)
        memcpy(to + filled, to, filled < bytes - filled ? filled : bytes - filled);
}

void emu_transfer_run(const struct emu_transfer *transfer)
{
    for (size_t done = 0, bytes; done < transfer->bytes; done += bytes) {
        bytes = transfer->bytes - done;

        char *to = locate(transfer->to + done, transfer->to_pageable, &bytes);
        char *from =
            transfer->from ? locate(transfer->from + done, transfer->from_pageable, &bytes) : to;

        if (!to || !from) {
            emu_report("a copy or memset runs after its memory has been unmapped or freed");
            emu_sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
            return;
        }
        if (transfer->from)
            memmove(to, from, bytes);
        else
            fill(to, bytes, transfer->pattern);
    }
}

static CUresult check_side(CUdeviceptr address, size_t bytes, enum expected expected,
                           struct side *side)
{
    EMU_TRY(examine(address, bytes, PROT_NONE, EMU_CPU, side));
    EMU_REQUIRE(expected != DEVICE_POINTER || side->kind != PAGEABLE, "%p is no device pointer",
                (void *)(uintptr_t)address);
    EMU_REQUIRE(expected != HOST_POINTER || side->kind != DEVICE ||
                    emu_mapping_at(address)->frame->granules,
                "%p is no host pointer", (void *)(uintptr_t)address);
    return CUDA_SUCCESS;
}

struct copy {
    CUdeviceptr to, from;
    size_t bytes;
    enum expected expected_to, expected_from;
    bool synchronous;
};

/* Blocks no more than CUDA's rules on synchronisation promise. */
static CUresult copy(struct copy asked, CUstream stream)
{
    struct emu_work work = {.transfer = {asked.to, asked.from, .bytes = asked.bytes}};
    struct side to, from;

    EMU_TRY(emu_stream_resolve(&stream));
    if (asked.bytes == 0)
        return CUDA_SUCCESS;
    EMU_TRY(check_side(asked.to, asked.bytes, asked.expected_to, &to));
    EMU_TRY(check_side(asked.from, asked.bytes, asked.expected_from, &from));
    work.transfer.to_pageable = to.kind == PAGEABLE;
    work.transfer.from_pageable = from.kind == PAGEABLE;
    if (stream->capture) {
        work.transfer.kinds = kinds_of(to, from);
        return emu_stream_submit(stream, emu_work_clone(&work));
    }

    struct emu_point before = {0};
    bool within_host = to.kind != DEVICE && from.kind != DEVICE;
    bool within_device = to.kind == DEVICE && from.kind == DEVICE;

    /* Pageable memory is free again on return, though its bytes may not have arrived. */
    if (from.kind == PAGEABLE && !within_host) {
        void *snapshot = emu_reallocate(NULL, asked.bytes);

        work.transfer.from =
            (uintptr_t)memcpy(snapshot, (void *)(uintptr_t)asked.from, asked.bytes);
        work.transfer.staged = true;
    }

    struct emu_work *queued = emu_work_clone(&work);

    EMU_TRY(emu_stream_submit(stream, queued));
    if (!within_host && (!asked.synchronous || within_device))
        return CUDA_SUCCESS;
    emu_point_join(&before, work.transfer.staged ? &queued->after : &stream->tail);

    CUresult result = emu_queue_finish(&before);

    emu_point_clear(&before);
    return result;
}

#define ADDRESS(pointer) ((CUdeviceptr)(uintptr_t)(pointer))

/* Both forms of one copy. */
#define COPY(name, suffix, To, From, expected_to, expected_from)                                   \
    CUresult cu##name##suffix(To dst, From src, size_t bytes)                                      \
    {                                                                                              \
        EMU_CALL(name, EMU_CONTEXT | EMU_UNSAFE);                                                  \
        return copy(                                                                               \
            (struct copy){ADDRESS(dst), ADDRESS(src), bytes, expected_to, expected_from, true},    \
            NULL);                                                                                 \
    }                                                                                              \
    CUresult cu##name##Async##suffix(To dst, From src, size_t bytes, CUstream stream)              \
    {                                                                                              \
        EMU_CALL(name##Async, EMU_CONTEXT);                                                        \
        return copy(                                                                               \
            (struct copy){ADDRESS(dst), ADDRESS(src), bytes, expected_to, expected_from, false},   \
            stream);                                                                               \
    }

COPY(Memcpy, , CUdeviceptr, CUdeviceptr, EITHER, EITHER)
COPY(MemcpyHtoD, _v2, CUdeviceptr, const void *, DEVICE_POINTER, HOST_POINTER)
COPY(MemcpyDtoH, _v2, void *, CUdeviceptr, HOST_POINTER, DEVICE_POINTER)
COPY(MemcpyDtoD, _v2, CUdeviceptr, CUdeviceptr, DEVICE_POINTER, DEVICE_POINTER)

/* Even the plain form need not wait, unless the memory is the host's. */
static CUresult set(CUdeviceptr to, uint32_t value, size_t width, size_t count, CUstream stream,
                    bool synchronous)
{
    uint32_t pattern = value * (width == 1 ? 0x01010101U : width == 2 ? 0x00010001U : 1U);
    struct emu_work work = {.transfer = {to, 0, count * width, .pattern = pattern}};
    struct side side;

    EMU_TRY(emu_stream_resolve(&stream));
    if (count == 0)
        return CUDA_SUCCESS;
    EMU_REQUIRE(to % width == 0, "%p is not aligned to %zu bytes", (void *)(uintptr_t)to, width);
    EMU_TRY(check_side(to, count * width, DEVICE_POINTER, &side));
    EMU_TRY(emu_stream_submit(stream, emu_work_clone(&work)));
    return synchronous && side.kind == PINNED ? emu_queue_finish(&stream->tail) : CUDA_SUCCESS;
}

#define SET(name, Value)                                                                           \
    CUresult cu##name##_v2(CUdeviceptr dst, Value value, size_t count)                             \
    {                                                                                              \
        EMU_CALL(name, EMU_CONTEXT | EMU_UNSAFE);                                                  \
        return set(dst, value, sizeof value, count, NULL, true);                                   \
    }                                                                                              \
    CUresult cu##name##Async(CUdeviceptr dst, Value value, size_t count, CUstream stream)          \
    {                                                                                              \
        EMU_CALL(name##Async, EMU_CONTEXT);                                                        \
        return set(dst, value, sizeof value, count, stream, false);                                \
    }

SET(MemsetD8, unsigned char)
SET(MemsetD16, unsigned short)
SET(MemsetD32, unsigned int)

/* Two dimensions. Each row is a transfer of its own, but the whole must lie in one kind of memory.
 */

static CUresult check_rows(CUdeviceptr first, size_t pitch, size_t width, size_t height)
{
    struct side side;

    EMU_REQUIRE(pitch >= width || height == 1, "a pitch is less than the width");
    return check_side(first, (height - 1) * pitch + width, EITHER, &side);
}

static CUresult copy_rows(const CUDA_MEMCPY2D *rows, CUstream stream, bool synchronous)
{
    static const enum expected expected[] = {
        [CU_MEMORYTYPE_HOST] = HOST_POINTER,
        [CU_MEMORYTYPE_DEVICE] = DEVICE_POINTER,
        [CU_MEMORYTYPE_UNIFIED] = EITHER,
    };

    EMU_REQUIRE(rows && rows->dstMemoryType - 1U < CU_MEMORYTYPE_UNIFIED &&
                    rows->srcMemoryType - 1U < CU_MEMORYTYPE_UNIFIED,
                "there is no such memory type");
    if (rows->dstMemoryType == CU_MEMORYTYPE_ARRAY || rows->srcMemoryType == CU_MEMORYTYPE_ARRAY)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (rows->WidthInBytes == 0 || rows->Height == 0)
        return CUDA_SUCCESS;

    struct copy row = {
        .to = rows->dstMemoryType == CU_MEMORYTYPE_HOST ? ADDRESS(rows->dstHost) : rows->dstDevice,
        .from =
            rows->srcMemoryType == CU_MEMORYTYPE_HOST ? ADDRESS(rows->srcHost) : rows->srcDevice,
        .bytes = rows->WidthInBytes,
        .expected_to = expected[rows->dstMemoryType],
        .expected_from = expected[rows->srcMemoryType],
    };

    row.to += rows->dstY * rows->dstPitch + rows->dstXInBytes;
    row.from += rows->srcY * rows->srcPitch + rows->srcXInBytes;
    EMU_TRY(check_rows(row.to, rows->dstPitch, row.bytes, rows->Height));
    EMU_TRY(check_rows(row.from, rows->srcPitch, row.bytes, rows->Height));
    for (size_t left = rows->Height; left > 0; left--) {
        row.synchronous = synchronous && left == 1;
        EMU_TRY(copy(row, stream));
        row.to += rows->dstPitch;
        row.from += rows->srcPitch;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D *pCopy)
{
    EMU_CALL(Memcpy2D, EMU_CONTEXT | EMU_UNSAFE);
    return copy_rows(pCopy, NULL, true);
}

CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D *pCopy)
{
    EMU_CALL(Memcpy2DUnaligned, EMU_CONTEXT | EMU_UNSAFE);
    return copy_rows(pCopy, NULL, true);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *pCopy, CUstream hStream)
{
    EMU_CALL(Memcpy2DAsync, EMU_CONTEXT);
    return copy_rows(pCopy, hStream, false);
}

CUresult cuMemsetD2D32Async(CUdeviceptr dstDevice, size_t dstPitch, unsigned int ui, size_t Width,
                            size_t Height, CUstream hStream)
{
    EMU_CALL(MemsetD2D32Async, EMU_CONTEXT);
    if (Width > 0 && Height > 0)
        EMU_TRY(check_rows(dstDevice, dstPitch, Width * sizeof ui, Height));
    for (size_t row = 0; row < Height; row++)
        EMU_TRY(set(dstDevice + row * dstPitch, ui, sizeof ui, Width, hStream, false));
    return CUDA_SUCCESS;
}
