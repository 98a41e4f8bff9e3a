/* What a move costs, for a chunk of the default size if that much is free. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/status/size.h"
#include "tools/doctor/checks.h"

enum { CHUNK_BYTES = 32 << 20, REPEATS = 7, READ_BLOCKS = 1024, READ_THREADS = 256 };

/* The subject's first piece is on the host. Its second is remapped, between these two frames. */
struct bench {
    CUevent start, end;
    CUmemLocation locations[2];
    CUmemGenericAllocationHandle handles[2];
};

enum { DEVICE, HOST };

static spw_status remap_to(struct rig *rig, const struct bench *bench, int side)
{
    return rig_remap(rig, RIG_SUBJECT + 1, bench->handles[side], &bench->locations[side]);
}

static spw_status perform(struct rig *rig, const struct bench *bench, enum check_cost cost)
{
    CUdeviceptr host = rig_piece(rig, RIG_SUBJECT), device = rig_piece(rig, RIG_SOURCE);
    struct spw_probe in_place = rig_probe(rig, host, 0, 0);

    in_place.count /= 2;
    switch (cost) {
    case COST_TO_DEVICE:
        return SPW_CUDA(MemcpyAsync, device, host, rig->piece_bytes, rig->stream);
    case COST_TO_HOST:
        return SPW_CUDA(MemcpyAsync, host, device, rig->piece_bytes, rig->stream);
    case COST_IN_PLACE:
        return rig_launch(rig, rig->read, READ_BLOCKS, READ_THREADS, in_place);
    default:
        return remap_to(rig, bench, cost == COST_REMAP_OUT ? HOST : DEVICE);
    }
}

/* Events time the host's calls too, as the stream is idle while they are made. */
static spw_status time_once(struct rig *rig, const struct bench *bench, enum check_cost cost,
                            float *milliseconds)
{
    /* Writing twice as much elsewhere pushes what was read last time out of the GPU's cache. */
    if (cost == COST_IN_PLACE)
        SPW_TRY(rig_fill(rig, rig_probe(rig, rig_piece(rig, RIG_SOURCE), 0, 0)));
    if (cost == COST_REMAP_IN || cost == COST_REMAP_OUT)
        SPW_TRY(remap_to(rig, bench, cost == COST_REMAP_IN ? HOST : DEVICE));
    SPW_TRY(SPW_CUDA(EventRecord, bench->start, rig->stream));
    SPW_TRY(SPW_CUDA(EventSynchronize, bench->start));
    SPW_TRY(perform(rig, bench, cost));
    SPW_TRY(SPW_CUDA(EventRecord, bench->end, rig->stream));
    SPW_TRY(SPW_CUDA(EventSynchronize, bench->end));
    return RIG_CUDA(rig, EventElapsedTime, milliseconds, bench->start, bench->end);
}

static spw_status set_up(struct rig *rig, struct bench *bench)
{
    SPW_TRY(rig_lay_out(rig, CHUNK_BYTES));
    SPW_TRY(SPW_CUDA(EventCreate, &bench->start, CU_EVENT_DEFAULT));
    SPW_TRY(SPW_CUDA(EventCreate, &bench->end, CU_EVENT_DEFAULT));
    bench->locations[DEVICE] = spw_gpu_location(&rig->gpu);
    SPW_TRY(rig_find_host(rig, &bench->locations[HOST]));
    for (int side = DEVICE; side <= HOST; side++)
        SPW_TRY(rig_create(rig, bench->locations[side], &bench->handles[side]));
    SPW_TRY(rig_remap(rig, RIG_SUBJECT, bench->handles[HOST], &bench->locations[HOST]));
    SPW_TRY(rig_fill(rig, rig_probe(rig, rig_piece(rig, RIG_SUBJECT), 0, 0)));
    return rig_conclude(rig);
}

static int compare(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

spw_status measure_cost(struct rig *rig, int cost)
{
    float milliseconds[REPEATS];
    struct bench bench;
    spw_status status = set_up(rig, &bench);

    rig->skipped = status != SPW_OK;
    SPW_TRY(status);
    for (int i = 0; i < REPEATS; i++)
        SPW_TRY(time_once(rig, &bench, cost, &milliseconds[i]));
    SPW_TRY(rig_conclude(rig));
    qsort(milliseconds, REPEATS, sizeof *milliseconds, compare);

    double median = milliseconds[REPEATS / 2];

    if (!(median > 0))
        return RIG_SKIP(rig, "it is too quick to time");
    rig->value = cost >= COST_REMAP_IN ? median * 1e3 : (double)rig->piece_bytes / median / 1e6;
    snprintf(rig->note, sizeof rig->note, "for %s", SPW_SIZE(rig->piece_bytes));
    return SPW_OK;
}
