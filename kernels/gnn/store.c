#include "kernels/gnn/store.h"

#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 256, PIECE_BYTES = 4 << 20 };

/* A fraction is a running mean over about this many batches, and starts at a guess. */
#define MEMORY 8
#define FIRST_FRACTION 1e-3F
#define LEAST_FRACTION 1e-7F

static size_t round_up(size_t bytes, size_t unit)
{
    return spw_divide_up(bytes, unit) * unit;
}

static spw_status upload_features(struct spw_session *session, const struct spw_matrix *matrix,
                                  const uint32_t *given_ids, float *features)
{
    size_t row_bytes = matrix->columns * sizeof(float),
           most = spw_divide_up(PIECE_BYTES, row_bytes);
    float *piece = calloc(most, row_bytes);
    spw_status status = piece ? SPW_OK : SPW_FAIL_MALLOC();

    for (size_t first = 0; first < matrix->rows && status == SPW_OK; first += most) {
        size_t count = spw_least(most, matrix->rows - first);

        for (size_t i = 0; i < count; i++) {
            float *row = piece + i * matrix->columns;

            memmove(row, spw_matrix_rows(matrix, given_ids[first + i], 1, row), row_bytes);
        }
        status = spw_session_upload(session, features + first * matrix->columns, piece,
                                    count * row_bytes);
    }
    free(piece);
    return status;
}

static size_t features_offset(const struct spw_graph *graph)
{
    return round_up((graph->features.rows + 1) * sizeof(uint64_t), ALIGNMENT);
}

static size_t neighbours_offset(const struct spw_graph *graph)
{
    return features_offset(graph) +
           round_up(graph->features.rows * graph->features.columns * sizeof(float), ALIGNMENT);
}

/* An allocation of whole chunks starts on one. */
size_t spw_store_chunks(const struct spw_session *session, const struct spw_graph *graph,
                        const struct spw_topology *topology)
{
    return spw_divide_up(neighbours_offset(graph) +
                             topology->offsets[graph->features.rows] * sizeof(uint32_t),
                         session->chunk_bytes);
}

/* What is read most for its size comes first, and so gets the device while there is room. */
spw_status spw_store_upload(struct spw_session *session, const struct spw_graph *graph,
                            const struct spw_topology *topology, struct spw_paged_graph *paged)
{
    size_t nodes = graph->features.rows, chunk_bytes = session->chunk_bytes;
    size_t offset_bytes = (nodes + 1) * sizeof(uint64_t),
           neighbour_bytes = topology->offsets[nodes] * sizeof(uint32_t);
    size_t features_at = features_offset(graph), neighbours_at = neighbours_offset(graph);
    char *base;

    paged->chunks = spw_store_chunks(session, graph, topology);
    paged->ranges = calloc(paged->chunks, sizeof *paged->ranges);
    paged->is_resident = calloc(paged->chunks, sizeof *paged->is_resident);
    if (!paged->ranges || !paged->is_resident)
        return SPW_FAIL_MALLOC();
    SPW_TRY(spw_session_allocate(session, &base, paged->chunks * chunk_bytes));
    paged->store = (struct spw_store){(uint64_t *)base, (float *)(base + features_at),
                                      (uint32_t *)(base + neighbours_at), chunk_bytes};
    for (size_t i = 0; i < paged->chunks; i++)
        paged->ranges[i] =
            (spw_range){base + i * chunk_bytes, chunk_bytes, SPW_READ, SPW_SPARSE, FIRST_FRACTION};
    SPW_TRY(spw_session_upload(session, base, topology->offsets, offset_bytes));
    SPW_TRY(upload_features(session, &graph->features, topology->given_ids,
                            (float *)(base + features_at)));
    return spw_session_upload(session, base + neighbours_at, topology->neighbours, neighbour_bytes);
}

void spw_store_free(struct spw_paged_graph *paged)
{
    free(paged->is_resident);
    free(paged->ranges);
}

spw_status spw_store_acquire(struct spw_paged_graph *paged, CUstream stream, spw_lease *lease)
{
    SPW_TRY(spw_acquire(paged->ranges, paged->chunks, stream, lease));
    for (size_t i = 0; i < paged->chunks; i++) {
        size_t bytes;
        spw_status status =
            spw_resident_bytes(paged->ranges[i].address, paged->ranges[i].size, &bytes);

        if (status != SPW_OK)
            return spw_session_release(*lease, status);
        paged->is_resident[i] = bytes > 0;
    }
    return SPW_OK;
}

/*
 * A lease of all the chunks can evict none of them. So if one on the host has become far hotter
 * than one on the device, it is offered to the policy between leases.
 */
static spw_status offer_hottest(const struct spw_paged_graph *paged)
{
    const spw_range *hottest = NULL;
    float coldest = 1;

    for (size_t i = 0; i < paged->chunks; i++) {
        const spw_range *range = &paged->ranges[i];

        if (paged->is_resident[i] && range->fraction < coldest)
            coldest = range->fraction;
        if (!paged->is_resident[i] && (!hottest || range->fraction > hottest->fraction))
            hottest = range;
    }
    return hottest && hottest->fraction > 4 * coldest + FIRST_FRACTION ? spw_prefetch(hottest, 1)
                                                                       : SPW_OK;
}

spw_status spw_store_learn(struct spw_paged_graph *paged, const uint32_t *sectors,
                           struct spw_gather_counts *counts)
{
    counts->batches++;
    for (size_t i = 0; i < paged->chunks; i++) {
        spw_range *range = &paged->ranges[i];
        uint64_t bytes = (uint64_t)sectors[i] * SPW_SECTOR;
        float fraction = (float)spw_least(bytes, range->size) / (float)range->size;

        counts->chunks_touched += bytes > 0;
        if (!paged->is_resident[i]) {
            counts->bytes_in_place += bytes;
            counts->bytes_estimated += (uint64_t)((double)range->size * range->fraction);
        }
        range->fraction += (fraction - range->fraction) / (float)spw_least(counts->batches, MEMORY);
        range->fraction = range->fraction < LEAST_FRACTION ? LEAST_FRACTION
                          : range->fraction > 1            ? 1
                                                           : range->fraction;
    }
    return offer_hottest(paged);
}
