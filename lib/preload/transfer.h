/*
 * Copies and memsets of every shape, as one kind of thing. CUDA promises nothing for one that spans
 * device and host frames, nor for a captured one whose memory later moves.
 */
#ifndef SPW_PRELOAD_TRANSFER_H
#define SPW_PRELOAD_TRANSFER_H

#include "lib/preload/predict.h"

struct spw_side {
    CUdeviceptr address; /* of the first byte; 0 for an array, or for the source of a fill */
    size_t pitch, rows;  /* of a layer */
    CUarray array;
    size_t x, y, z;    /* within the array; x in bytes */
    CUcontext context; /* if the call names one */

    /* Found out on the way. */
    struct spw_device *device; /* if it is gated memory */
    CUcontext home;            /* that allocated it, if any did */
    bool on_host, is_managed;  /* if it is not */
    bool reachable;            /* by a kernel in the stream */
};

struct spw_transfer {
    struct spw_side to, from;
    size_t width, height, depth; /* the width in bytes */
    unsigned element;            /* of a fill: 1, 2 or 4 bytes. 0 for a copy. */
    uint32_t value;
    CUstream stream;
    bool synchronous;

    /* Found out on the way. */
    bool is_odd; /* malformed: it is left to the driver only to have it refused */
    bool is_captured, is_predicted;
    bool has_stranger; /* gated memory that the stream's GPU cannot be given access to */
    bool spans_gpus;   /* gated memory of a GPU other than the stream's */
    bool must_sync;    /* CU_POINTER_ATTRIBUTE_SYNC_MEMOPS */
    bool in_gate;
};

struct spw_transfer spw_transfer_linear(CUdeviceptr to, CUdeviceptr from, size_t bytes);
struct spw_transfer spw_transfer_2d(const CUDA_MEMCPY2D *copy);
struct spw_transfer spw_transfer_3d(const CUDA_MEMCPY3D *copy);
struct spw_transfer spw_transfer_3d_peer(const CUDA_MEMCPY3D_PEER *copy);
struct spw_transfer spw_transfer_fill(CUdeviceptr to, size_t pitch, uint32_t value,
                                      unsigned element, size_t count, size_t height);

/* From a side's first byte to past its last. It saturates. */
size_t spw_transfer_extent(const struct spw_transfer *transfer, const struct spw_side *side);

void spw_transfer_hint(const struct spw_transfer *transfer, struct spw_hints *hints);

/*
 * Returns true if it has made the transfer, or failed to. Otherwise the program's own call will do:
 * make it, and then call spw_transfer_end.
 */
bool spw_transfer_begin(struct spw_transfer *transfer, CUresult *result);
void spw_transfer_end(const struct spw_transfer *transfer);

/* Enters the gate, and returns true, only if all of these can be left to the driver. */
bool spw_transfers_enter_if_plain(struct spw_transfer *transfers, size_t count);

/* Holds its gated memory where it lies, for good. */
void spw_transfer_fix(const struct spw_transfer *transfer);

/* The rest is of pieces.c. */

/* Inside the gate and in the stream's context: submits it in pieces that the driver can take. */
spw_status spw_transfer_submit(const struct spw_transfer *transfer,
                               const struct spw_stream_ref *stream, bool capturing);

/* In the stream's context: finds out about the sides that are not gated. */
void spw_transfer_survey(struct spw_transfer *transfer, int gpu);

/* After that: whether a kernel could make it. */
bool spw_transfer_suits_kernel(const struct spw_transfer *transfer);

/*
 * Loads the kernel into the current context, if it is not there. That may wait for the context's
 * work, so it is done at allocations, and not first in the middle of a copy.
 */
bool spw_transfer_load_kernel(void);

/* The context that a side's memory is of, or `fallback`. */
CUcontext spw_transfer_owner(const struct spw_side *side, CUcontext fallback);

/* Whether a kernel is Spillway's own stand-in for a transfer, and for which. */
bool spw_transfer_of_kernel(CUfunction function, void **values, struct spw_transfer *transfer);

#endif
