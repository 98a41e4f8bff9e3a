#include "kernels/pages.h"

#include <stdlib.h>
#include <string.h>

/* Columns start on a multiple of the first, so a warp's loads are aligned. */
enum { ROW_ALIGNMENT = 32, LEAST_PAGE_ROWS = 256, MOST_PAGE_ROWS = 1 << 24 };

/* A page is about one chunk, with its state. Pages are evened out, so the last is not mostly empty.
 */
static void choose_page_rows(struct spw_pages *pages, size_t chunk_bytes)
{
    size_t row_bytes = 0;

    for (int array = 0; array < SPW_ARRAY_COUNT; array++)
        row_bytes += pages->row_bytes[array];

    size_t rows = chunk_bytes / row_bytes;

    rows = rows < LEAST_PAGE_ROWS ? LEAST_PAGE_ROWS : rows > MOST_PAGE_ROWS ? MOST_PAGE_ROWS : rows;
    rows = spw_divide_up(pages->rows, spw_divide_up(pages->rows, rows));
    pages->page_rows = spw_divide_up(rows, ROW_ALIGNMENT) * ROW_ALIGNMENT;
    pages->count = spw_divide_up(pages->rows, pages->page_rows);
}

static size_t page_bytes(const struct spw_pages *pages, enum spw_array array)
{
    return pages->page_rows * pages->row_bytes[array];
}

static void *part_of(const struct spw_pages *pages, enum spw_array array, size_t number)
{
    return pages->arrays[array] ? pages->arrays[array] + number * page_bytes(pages, array) : NULL;
}

struct spw_page spw_pages_at(const struct spw_pages *pages, size_t number)
{
    size_t left = pages->rows - number * pages->page_rows;

    return (struct spw_page){
        .bins = part_of(pages, SPW_BINS, number),
        .labels = part_of(pages, SPW_LABELS, number),
        .margins = part_of(pages, SPW_MARGINS, number),
        .gradients = part_of(pages, SPW_GRADIENTS, number),
        .positions = part_of(pages, SPW_POSITIONS, number),
        .rows = (uint32_t)(left < pages->page_rows ? left : pages->page_rows),
        .stride = (uint32_t)pages->page_rows,
    };
}

static spw_status upload_bins(struct spw_session *session, const struct spw_pages *pages,
                              const struct spw_matrix *matrix, const struct spw_cuts *cuts)
{
    size_t bytes = page_bytes(pages, SPW_BINS);
    uint8_t *bins = calloc(bytes, 1);
    spw_status status = bins ? SPW_OK : SPW_FAIL_MALLOC();

    for (size_t number = 0; number < pages->count && status == SPW_OK; number++) {
        spw_bins_fill(matrix, cuts, number * pages->page_rows, spw_pages_at(pages, number).rows,
                      pages->page_rows, bins);
        status = spw_session_upload(session, part_of(pages, SPW_BINS, number), bins, bytes);
    }
    free(bins);
    return status;
}

spw_status spw_pages_create(struct spw_session *session, const struct spw_matrix *matrix,
                            const struct spw_cuts *cuts, size_t outputs, size_t trees,
                            struct spw_pages *pages)
{
    *pages = (struct spw_pages){
        .rows = matrix->rows,
        .row_bytes[SPW_BINS] = matrix->columns,
        .row_bytes[SPW_LABELS] = trees ? sizeof(float) : 0,
        .row_bytes[SPW_MARGINS] = outputs * sizeof(float),
        .row_bytes[SPW_GRADIENTS] = trees * sizeof(struct spw_gradient),
        .row_bytes[SPW_POSITIONS] = trees * sizeof(uint16_t),
    };
    choose_page_rows(pages, session->chunk_bytes);
    for (int array = 0; array < SPW_ARRAY_COUNT; array++) {
        if (pages->row_bytes[array])
            SPW_TRY(spw_session_allocate(session, &pages->arrays[array],
                                         pages->count * page_bytes(pages, array)));
    }
    return upload_bins(session, pages, matrix, cuts);
}

static size_t page_ranges(const struct spw_pages *pages, const struct spw_scan *scan, size_t number,
                          spw_range *ranges)
{
    size_t count = 0;

    for (int array = 0; array < SPW_ARRAY_COUNT; array++) {
        if (scan->arrays[array].access) {
            ranges[count] = scan->arrays[array];
            ranges[count].address = part_of(pages, array, number);
            ranges[count++].size = page_bytes(pages, array);
        }
    }
    return count;
}

spw_status spw_pages_scan(struct spw_session *session, const struct spw_pages *pages,
                          const struct spw_scan *scan)
{
    spw_range ranges[SPW_SCAN_SHARED + SPW_ARRAY_COUNT], *own = ranges + scan->shared_count;

    /* The shared ranges come first, so that they get the device if not everything can. */
    memcpy(ranges, scan->shared, scan->shared_count * sizeof *ranges);
    for (size_t number = 0; number < pages->count; number++) {
        size_t count = page_ranges(pages, scan, number, own), next = (number + 1) % pages->count;
        spw_lease lease;

        SPW_TRY(spw_acquire(ranges, scan->shared_count + count, session->stream, &lease));

        spw_status status = scan->launch(session, spw_pages_at(pages, number), scan->argument);

        /* Before the release, so that this page is not the one to make room. */
        if (status == SPW_OK && next != number && (next > 0 || scan->repeats))
            status = spw_prefetch(own, page_ranges(pages, scan, next, own));
        SPW_TRY(spw_session_release(lease, status));
    }
    return SPW_OK;
}
