/* Some policies by some capacities, replayed on all cores. */
#ifndef SPW_TOOLS_REPLAY_STUDY_H
#define SPW_TOOLS_REPLAY_STUDY_H

#include "tools/replay/simulate.h"

enum { MOST_POLICIES = 32, MOST_CAPACITIES = 256 };

/* For a capacity: each GPU has the budget that it had. */
#define OWN_BUDGET UINT64_MAX

struct study {
    const struct trace *trace;
    const struct spw_policy *policies[MOST_POLICIES]; /* NULL for belady */
    uint64_t capacities[MOST_CAPACITIES];
    size_t policy_count, capacity_count;
    unsigned threads;
    size_t mapped_capacity; /* by its index; SIZE_MAX for no maps */

    struct outcome *outcomes;        /* by capacity, then policy */
    struct map *maps[MOST_POLICIES]; /* of the largest part */
};

/* It is to be destroyed whatever the result. */
spw_status study_run(struct study *study);
void study_destroy(struct study *study);

static inline const struct outcome *study_outcome(const struct study *study, size_t capacity,
                                                  size_t policy)
{
    return &study->outcomes[capacity * study->policy_count + policy];
}

static inline const char *study_policy_name(const struct study *study, size_t policy)
{
    return study->policies[policy] ? study->policies[policy]->name : "belady";
}

/* In chunks, of the largest part. */
uint64_t study_capacity(const struct study *study, size_t capacity);

static inline uint64_t outcome_bytes(const struct outcome *outcome)
{
    return outcome->bytes_to_device + outcome->bytes_to_host + outcome->bytes_in_place;
}

/* The time on the bus and in remap calls, one after the other. */
double study_modelled_seconds(const struct study *study, const struct outcome *outcome);

/* The best policy that can run live, by its index, or SIZE_MAX with fewer than two to choose from.
 */
size_t study_best_policy(const struct study *study);

/* A sentence or two. Its size is at least 512. */
void study_advise(const struct study *study, char *text, size_t size);

/* Reports. */
void print_table(const struct study *study);
void print_csv(const struct study *study);
void print_json(const struct study *study);
spw_status html_write(const struct study *study, const char *path);

/* Whether all policies ran alike there: only the recorded one replays the run's abandoned moves. */
bool study_is_fair(const struct study *study, size_t capacity);

#endif
