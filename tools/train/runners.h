/* Processes that train a job's models side by side. Model i is runner (i mod N)'s. */
#ifndef SPW_TOOLS_RUNNERS_H
#define SPW_TOOLS_RUNNERS_H

#include <stdatomic.h>

#include "tools/train/job.h"

/* What has become of one model. It lies in memory that the runners share with their parent. */
struct entry {
    atomic_bool has_ended; /* with `status` */
    spw_status status;
    char error[512];
    atomic_uint percent;
    struct job_outcome outcome;
};

struct results {
    struct entry *entries; /* by tuning */
    double *predictions;   /* by tuning, then as job_run leaves them */
    size_t mapped_bytes;
    bool has_failed; /* a runner has, though its models may be whole */
};

/*
 * The process must have made no CUDA call yet. A runner that is killed is started again. It fails
 * only if no entries are to be had; the results are to be freed even then.
 */
spw_status runners_run(struct job job, spw_progress *progress, struct results *results);
void runners_free(struct results *results);

/* The score of the mean prediction of the models that were trained. */
double runners_ensemble_score(const struct job *job, const struct results *results);

#endif
