/* Metrics score predictions against a table's labels. */
#ifndef SPW_TOOLS_DATA_METRICS_H
#define SPW_TOOLS_DATA_METRICS_H

#include <stdio.h>

#include "tools/data/task.h"
#include "tools/io/json.h"

enum metric { METRIC_ACCURACY, METRIC_LOG_LOSS, METRIC_AUC, METRIC_RMSE, METRIC_COUNT };

extern const char *const metric_names[METRIC_COUNT];

/* A classification has the first three metrics, and a regression the last. */
static inline bool metric_suits(enum metric metric, const struct task *task)
{
    return (metric == METRIC_RMSE) == (task->classes == 0);
}

static inline enum metric metric_default(const struct task *task)
{
    return task->classes ? METRIC_ACCURACY : METRIC_RMSE;
}

static inline bool metric_is_better(enum metric metric, double score, double than)
{
    return metric == METRIC_ACCURACY || metric == METRIC_AUC ? score > than : score < than;
}

/* The AUC is the mean of each class's against the rest. It is NaN if all rows have one class. */
struct scores {
    double of[METRIC_COUNT];
};

/* A predictor gives a row's number, or each class's probability. */
struct predictor {
    void (*predict)(const void *source, size_t row, double *values);
    const void *source;
};

/* A model's margins on a table make a predictor, for as long as this struct exists. */
struct applied_model {
    const struct spw_model *model;
    const float *margins;
};

struct predictor predictor_of_model(const struct applied_model *applied);

/* A row whose label is NaN is left out. */
spw_status scores_measure(const struct task *task, const struct table *table,
                          struct predictor predictor, struct scores *scores);

/* Prints what follows a classification's accuracy on a line of text. */
void scores_print_others(FILE *file, const struct task *task, const struct scores *scores);

/* Adds each of the task's metrics to an object, with a prefix to its name. */
json_t *scores_put(json_t *object, const char *prefix, const struct task *task,
                   const struct scores *scores);

#endif
