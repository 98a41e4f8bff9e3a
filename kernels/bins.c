#include "kernels/bins.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Quantiles come from at most this many rows. */
enum { MOST_SAMPLES = 1 << 20 };

/* Columns or rows that are handled together, to make use of each cache line that is fetched. */
enum { BAND = 16, STRIP = 64 };

/* Orders floats as unsigned integers. Adding 0 makes -0 the same value as 0. */
static uint32_t key_of(float value)
{
    uint32_t bits;

    value += 0.0F;
    memcpy(&bits, &value, sizeof bits);
    return bits >> 31 ? ~bits : bits | 1U << 31;
}

static float value_of(uint32_t key)
{
    uint32_t bits = key >> 31 ? key & ~(1U << 31) : ~key;
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A radix sort: on a wide table, qsort would take longer than the training. */
static void sort(uint32_t *keys, uint32_t *spare, size_t count)
{
    for (int shift = 0; shift < 32; shift += 8) {
        uint32_t *from = shift % 16 ? spare : keys, *to = shift % 16 ? keys : spare;
        size_t starts[257] = {0};

        for (size_t i = 0; i < count; i++)
            starts[(from[i] >> shift & 255) + 1]++;
        for (int digit = 0; digit < 256; digit++)
            starts[digit + 1] += starts[digit];
        for (size_t i = 0; i < count; i++)
            to[starts[from[i] >> shift & 255]++] = from[i];
    }
}

/*
 * Each bin aims at an equal share of the rows that are left, so one very common value does not use
 * up several bins. Once there are bins enough, each value gets its own.
 */
static void cut_sorted(const uint32_t *keys, size_t count, size_t bins, struct spw_cuts *cuts)
{
    size_t changes = 0, bin_start = 0;

    for (size_t i = 1; i < count; i++)
        changes += keys[i] != keys[i - 1];
    for (size_t i = 1, run_end; i < count && bins > 1; i = run_end) {
        for (run_end = i + 1; run_end < count && keys[run_end] == keys[i];)
            run_end++;
        if (keys[i] == keys[i - 1])
            continue;

        /* Cut here if that is nearer to the share than after this value. */
        if (changes-- < bins || (i + run_end - 2 * bin_start) * bins > 2 * (count - bin_start)) {
            cuts->values[cuts->count++] = value_of(keys[i]);
            bin_start = i;
            bins--;
        }
    }
}

/* One row from each of `samples` equal parts, not at a fixed step, which a table may share. */
static size_t sampled_row(size_t sample, size_t samples, size_t rows)
{
    size_t start = sample * rows / samples, end = (sample + 1) * rows / samples;

    return start + (sample * 0x9e3779b97f4a7c15U >> 32) % (end - start);
}

spw_status spw_cuts_find(const struct spw_matrix *matrix, unsigned most_bins,
                         struct spw_cuts **found)
{
    size_t samples = matrix->rows < MOST_SAMPLES ? matrix->rows : MOST_SAMPLES;
    struct spw_cuts *cuts = calloc(matrix->columns, sizeof *cuts);
    uint32_t *keys = calloc((BAND + 1) * samples, sizeof *keys);

    if (!cuts || !keys) {
        free(keys);
        free(cuts);
        return SPW_FAIL_MALLOC();
    }
    for (size_t first = 0; first < matrix->columns; first += BAND) {
        size_t width = matrix->columns - first < BAND ? matrix->columns - first : BAND;
        size_t counts[BAND] = {0};

        for (size_t sample = 0; sample < samples; sample++) {
            const float *row =
                matrix->values + sampled_row(sample, samples, matrix->rows) * matrix->columns;

            for (size_t i = 0; i < width; i++) {
                if (!isnan(row[first + i]))
                    keys[i * samples + counts[i]++] = key_of(row[first + i]);
            }
        }
        for (size_t i = 0; i < width; i++) {
            sort(keys + i * samples, keys + BAND * samples, counts[i]);
            cut_sorted(keys + i * samples, counts[i],
                       most_bins < SPW_MISSING_BIN ? most_bins : SPW_MISSING_BIN, &cuts[first + i]);
        }
    }
    free(keys);
    *found = cuts;
    return SPW_OK;
}

/* Without a branch, which would be mispredicted half of the time. */
static uint8_t bin_of(const struct spw_cuts *cuts, float value)
{
    uint32_t low = 0;

    if (isnan(value))
        return SPW_MISSING_BIN;
    for (uint32_t left = cuts->count + 1; left > 1; left -= left / 2)
        low += (cuts->values[low + left / 2 - 1] <= value) * (left / 2);
    return (uint8_t)low;
}

void spw_bins_fill(const struct spw_matrix *matrix, const struct spw_cuts *cuts, size_t first_row,
                   size_t rows, size_t stride, uint8_t *bins)
{
    const float *values = matrix->values + first_row * matrix->columns;

    for (size_t strip = 0; strip < rows; strip += STRIP) {
        for (size_t column = 0; column < matrix->columns; column++) {
            for (size_t row = strip; row < strip + STRIP && row < rows; row++)
                bins[column * stride + row] =
                    bin_of(&cuts[column], values[row * matrix->columns + column]);
        }
    }
}
