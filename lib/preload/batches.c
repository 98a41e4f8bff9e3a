/* Batches of copies. Once anything has spilled, each copy of one is made by itself. */
#include "lib/preload/hook.h"
#include "lib/preload/transfer.h"

#if CUDA_VERSION >= 12080

/* The driver may then skip the stream's order, but must be done with the source on return. */
static CUresult finish(CUresult result, bool source_is_fleeting, CUstream stream)
{
    return result == CUDA_SUCCESS && source_is_fleeting ? spw_cuda.StreamSynchronize(stream)
                                                        : result;
}

static CUresult copy_each(const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes,
                          size_t count, const CUmemcpyAttributes *attributes,
                          size_t attribute_count, size_t *failed, CUstream stream)
{
    CUresult result = CUDA_SUCCESS;
    bool fleeting = false;
    size_t i = 0;

    for (; i < count && result == CUDA_SUCCESS; i++)
        result = cuMemcpyAsync(to[i], from[i], sizes[i], stream);
    if (failed)
        *failed = result == CUDA_SUCCESS ? SIZE_MAX : i - 1;
    for (i = 0; i < attribute_count; i++)
        fleeting |= attributes[i].srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
    return finish(result, fleeting, stream);
}

static void describe(const CUmemcpy3DOperand *operand, CUextent3D extent, CUdeviceptr *address,
                     size_t *pitch, size_t *rows)
{
    *address = operand->op.ptr.ptr;
    *pitch = operand->op.ptr.rowLength ? operand->op.ptr.rowLength : extent.width;
    *rows = operand->op.ptr.layerHeight ? operand->op.ptr.layerHeight : extent.height;
}

/* With an array, sizes are in its elements, and the copy goes to the driver as it stands. */
static bool has_array(const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (copies[i].dst.type != CU_MEMCPY_OPERAND_TYPE_POINTER ||
            copies[i].src.type != CU_MEMCPY_OPERAND_TYPE_POINTER)
            return true;
    }
    return false;
}

static CUresult copy_each_box(const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count, size_t *failed,
                              CUstream stream)
{
    CUresult result = CUDA_SUCCESS;
    bool fleeting = false;
    size_t i = 0;

    for (; i < count && result == CUDA_SUCCESS; i++) {
        CUextent3D extent = copies[i].extent;
        CUDA_MEMCPY3D box = {.dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                             .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                             .WidthInBytes = extent.width,
                             .Height = extent.height,
                             .Depth = extent.depth};

        describe(&copies[i].dst, extent, &box.dstDevice, &box.dstPitch, &box.dstHeight);
        describe(&copies[i].src, extent, &box.srcDevice, &box.srcPitch, &box.srcHeight);
        fleeting |= copies[i].srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
        result = cuMemcpy3DAsync_v2(&box, stream);
    }
    if (failed)
        *failed = result == CUDA_SUCCESS ? SIZE_MAX : i - 1;
    return finish(result, fleeting, stream);
}

#define RETURN_BATCHED(is_understood, one_by_one, call)                                            \
    CUresult result;                                                                               \
    if (spw_preload_is_off() || !(is_understood)) {                                                \
        SPW_GATED(result, call);                                                                   \
    } else if (spw_transfers_enter_if_plain()) {                                                   \
        result = call;                                                                             \
        spw_gate_leave();                                                                          \
    } else {                                                                                       \
        result = one_by_one;                                                                       \
    }                                                                                              \
    return result

#define RETURN_COPIED(failed, call)                                                                \
    RETURN_BATCHED(                                                                                \
        to &&from &&sizes &&attributes &&count > 0,                                                \
        copy_each(to, from, sizes, count, attributes, attribute_count, failed, SPW_MEANT(stream)), \
        call)

#define RETURN_BOXES_COPIED(failed, call)                                                          \
    RETURN_BATCHED(copies &&count > 0 && flags == 0 && !has_array(copies, count),                  \
                   copy_each_box(copies, count, failed, SPW_MEANT(stream)), call)

#define COPIES                                                                                     \
    CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,                               \
        CUmemcpyAttributes *attributes, size_t *firsts, size_t attribute_count

/* NOLINTBEGIN(readability-non-const-parameter): the signatures are the driver's */
SPW_HOOK_BOTH(cuMemcpyBatchAsync, _ptsz, (COPIES, size_t *failed, CUstream stream),
              RETURN_COPIED(failed, real(to, from, sizes, count, attributes, firsts,
                                         attribute_count, failed, stream)))
SPW_HOOK_BOTH(cuMemcpyBatchAsync_v2, _ptsz, (COPIES, CUstream stream),
              RETURN_COPIED(NULL, real(to, from, sizes, count, attributes, firsts, attribute_count,
                                       stream)))
SPW_HOOK_BOTH(cuMemcpy3DBatchAsync, _ptsz,
              (size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, size_t *failed,
               unsigned long long flags, CUstream stream),
              RETURN_BOXES_COPIED(failed, real(count, copies, failed, flags, stream)))
SPW_HOOK_BOTH(cuMemcpy3DBatchAsync_v2, _ptsz,
              (size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, unsigned long long flags,
               CUstream stream),
              RETURN_BOXES_COPIED(NULL, real(count, copies, flags, stream)))
/* NOLINTEND(readability-non-const-parameter) */

#endif
