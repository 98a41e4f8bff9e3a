/*
 * A binned table in paged memory, and the state of its rows, cut into pages of equal rows. Each
 * array is its own allocation, so that writing the state never dirties the bins.
 */
#ifndef SPW_KERNELS_PAGES_H
#define SPW_KERNELS_PAGES_H

#include "kernels/bins.h"
#include "kernels/session.h"

enum spw_array { SPW_BINS, SPW_LABELS, SPW_MARGINS, SPW_GRADIENTS, SPW_POSITIONS, SPW_ARRAY_COUNT };

struct spw_pages {
    size_t rows, page_rows, count;
    size_t row_bytes[SPW_ARRAY_COUNT]; /* 0 for an array that is not there */
    char *arrays[SPW_ARRAY_COUNT];
};

/* One pass over all pages. */
struct spw_scan {
    /* How each array is used. An access of 0 leaves it out. The addresses are filled in. */
    spw_range arrays[SPW_ARRAY_COUNT];

    /* What every page needs besides. */
    const spw_range *shared;
    size_t shared_count; /* at most SPW_SCAN_SHARED */

    spw_status (*launch)(struct spw_session *session, struct spw_page page, void *argument);
    void *argument;
    bool repeats; /* another pass follows, so the first page comes after the last */
};

enum { SPW_SCAN_SHARED = 8 };

/* Bins and uploads a table. With 0 trees it is for prediction: no labels, gradients or positions.
 */
spw_status spw_pages_create(struct spw_session *session, const struct spw_matrix *matrix,
                            const struct spw_cuts *cuts, size_t outputs, size_t trees,
                            struct spw_pages *pages);

/* Leases page by page, and prefetches the next while one is worked on. */
spw_status spw_pages_scan(struct spw_session *session, const struct spw_pages *pages,
                          const struct spw_scan *scan);

struct spw_page spw_pages_at(const struct spw_pages *pages, size_t number);

#endif
