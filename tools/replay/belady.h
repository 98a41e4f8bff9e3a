/* Belady's rule: the chunk whose next use is farthest leaves. It has to know the whole trace. */
#ifndef SPW_TOOLS_REPLAY_BELADY_H
#define SPW_TOOLS_REPLAY_BELADY_H

#include "tools/replay/trace.h"

/* Requests are numbered in order. Past the last, each chunk has a number that stands for never. */
struct belady {
    struct spw_policy policy; /* first, so that one converts to the other */
    uint32_t requests;
    uint32_t *chunk_of, *next_after; /* by request */
    uint32_t *first_of;              /* by chunk */
};

/* For one part. It is to be destroyed whatever the result. */
spw_status belady_prepare(const struct trace *trace, const struct part *part,
                          struct belady *belady);
void belady_destroy(struct belady *belady);

#endif
