/*
 * A score for each chunk that fades with time, and the policy functions that evict the lowest.
 * Instead of all scores shrinking at each step, the weight of what is added grows.
 */
#ifndef SPW_POLICIES_FADING_H
#define SPW_POLICIES_FADING_H

#include "policies/ranking.h"

struct spw_fading {
    struct spw_ranking residents;
    double *scores;
    double weight, growth;
    uint32_t chunk_count, capacity;
};

void *spw_fading_create(uint32_t chunk_count);
void spw_fading_destroy(void *state);
void spw_fading_warm(const void *state, uint32_t chunk);

/* Scores then halve in that many uses for each chunk of the capacity. */
void spw_fading_resize(struct spw_fading *fading, uint32_t capacity, double half_life);

/* One use, worth `amount`. */
void spw_fading_add(struct spw_fading *fading, uint32_t chunk, double amount);

/* These leave the score as it is. */
void spw_fading_insert(void *state, uint32_t chunk);
void spw_fading_remove(void *state, uint32_t chunk);
uint32_t spw_fading_evict(void *state, uint32_t incoming, const struct spw_policy_holds *holds);

#endif
