/* Quantile bins: each feature's values, as one byte. */
#ifndef SPW_KERNELS_BINS_H
#define SPW_KERNELS_BINS_H

#include "kernels/trees.h"
#include "lib/status/status.h"

/* Row after row. NaN is a missing value. */
struct spw_matrix {
    size_t rows, columns;
    float *values;
};

/* A value's bin is the number of its feature's cuts that are at or below it. */
struct spw_cuts {
    uint32_t count;
    float values[SPW_MISSING_BIN - 1];
};

/* One for each column, to be freed. A byte also has to say "missing", so 256 bins are 255. */
spw_status spw_cuts_find(const struct spw_matrix *matrix, unsigned most_bins,
                         struct spw_cuts **cuts);

/* Bins some rows into columns that are `stride` long. */
void spw_bins_fill(const struct spw_matrix *matrix, const struct spw_cuts *cuts, size_t first_row,
                   size_t rows, size_t stride, uint8_t *bins);

#endif
