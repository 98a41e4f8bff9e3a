/* What the preload knows of an allocation. The runtime's lock guards it. */
#ifndef SPW_PRELOAD_NOTES_H
#define SPW_PRELOAD_NOTES_H

#include "lib/preload/pools.h"
#include "lib/preload/slices.h"

struct spw_notes {
    size_t size; /* as asked for */
    unsigned long long buffer_id;
    struct spw_pool *pool; /* of a stream-ordered one */
    bool syncs_copies;     /* CU_POINTER_ATTRIBUTE_SYNC_MEMOPS */
    bool is_sliced;        /* it is larger than a chunk, and has these: */
    struct spw_slices slices[];
};

static inline struct spw_notes *spw_notes_of(const struct spw_allocation *allocation)
{
    return allocation->notes;
}

#endif
