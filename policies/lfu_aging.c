/* LFU whose counts fade, so that an old favourite can leave. A count starts at 1 on arrival. */
#include "policies/fading.h"

/* In uses, for each chunk of the capacity. */
enum { HALF_LIFE = 4 };

static void aging_resize(void *state, uint32_t capacity)
{
    spw_fading_resize(state, capacity, HALF_LIFE);
}

static void aging_hit(void *state, const struct spw_policy_access *access)
{
    if (!access->awaited)
        spw_fading_add(state, access->chunk, 1);
}

static void aging_insert(void *state, uint32_t chunk)
{
    ((struct spw_fading *)state)->scores[chunk] = 0;
    spw_fading_add(state, chunk, 1);
    spw_fading_insert(state, chunk);
}

const struct spw_policy spw_policy_lfu_aging = {
    .name = "lfu-aging",
    .create = spw_fading_create,
    .destroy = spw_fading_destroy,
    .resize = aging_resize,
    .hit = aging_hit,
    .evict = spw_fading_evict,
    .insert = aging_insert,
    .forget = spw_fading_remove,
    .warm = spw_fading_warm,
};
