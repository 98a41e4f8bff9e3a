#include "tools/data/metrics.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/data/numbers.h"

const char *const metric_names[METRIC_COUNT] = {"accuracy", "log_loss", "auc", "rmse"};

static void predict_from_margins(const void *source, size_t row, double *values)
{
    const struct applied_model *applied = source;
    const float *margins = applied->margins + row * applied->model->outputs;

    if (spw_model_classes(applied->model))
        spw_model_probabilities(applied->model, margins, values);
    else
        *values = spw_model_predict(applied->model, margins);
}

struct predictor predictor_of_model(const struct applied_model *applied)
{
    return (struct predictor){predict_from_margins, applied};
}

/* A ranking holds, for each class, the chances that its own rows give it, in rising order. */
struct ranking {
    double *chances;
    size_t starts[SPW_MAX_CLASSES], counts[SPW_MAX_CLASSES];
};

static int by_value(const void *first, const void *second)
{
    double a = *(const double *)first, b = *(const double *)second;

    return (a > b) - (a < b);
}

static spw_status rank(const struct task *task, const struct table *table,
                       struct predictor predictor, struct ranking *ranking)
{
    size_t rows = table->features.rows;
    double values[SPW_MAX_CLASSES];

    if (!(ranking->chances = calloc(rows, sizeof *ranking->chances)))
        return SPW_FAIL_MALLOC();
    for (size_t row = 0; row < rows; row++) {
        if (table->labels[row] >= 0 && table->labels[row] + 1 < task->classes)
            ranking->starts[(size_t)table->labels[row] + 1]++;
    }
    for (unsigned i = 1; i < task->classes; i++)
        ranking->starts[i] += ranking->starts[i - 1];
    for (size_t row = 0; row < rows; row++) {
        if (table->labels[row] >= 0) {
            size_t own = (size_t)table->labels[row];

            predictor.predict(predictor.source, row, values);
            ranking->chances[ranking->starts[own] + ranking->counts[own]++] = values[own];
        }
    }
    for (unsigned i = 0; i < task->classes; i++)
        qsort(ranking->chances + ranking->starts[i], ranking->counts[i], sizeof(double), by_value);
    return SPW_OK;
}

/* Returns how many of a class's own rows give it a higher chance. A tie counts as a half. */
static double outranking(const struct ranking *ranking, unsigned number, double chance)
{
    const double *own = ranking->chances + ranking->starts[number];
    size_t count = ranking->counts[number];
    size_t below = numbers_below(own, count, chance);
    size_t tied = below < count && own[below] == chance
                      ? numbers_below(own + below, count - below, nextafter(chance, INFINITY))
                      : 0;

    return (double)(count - below) - (double)tied / 2;
}

static double mean_auc(const struct ranking *ranking, unsigned classes, const double *wins,
                       size_t rows)
{
    double sum = 0, count = 0;

    for (unsigned i = 0; i < classes; i++) {
        double pairs = (double)ranking->counts[i] * (double)(rows - ranking->counts[i]);

        sum += pairs > 0 ? wins[i] / pairs : 0;
        count += pairs > 0;
    }
    return count > 0 ? sum / count : NAN;
}

/* A class that training did not see has the label -1, and no chance. */
static spw_status measure_classes(const struct task *task, const struct table *table,
                                  struct predictor predictor, struct scores *scores)
{
    double values[SPW_MAX_CLASSES], wins[SPW_MAX_CLASSES] = {0}, right = 0, loss = 0;
    struct ranking ranking = {0};
    size_t rows = 0;

    SPW_TRY(rank(task, table, predictor, &ranking));
    for (size_t row = 0; row < table->features.rows; row++) {
        double label = table->labels[row];
        unsigned best = 0;

        if (isnan(label))
            continue;
        predictor.predict(predictor.source, row, values);
        for (unsigned i = 0; i < task->classes; i++) {
            best = values[i] > values[best] ? i : best;
            wins[i] += i == label ? 0 : outranking(&ranking, i, values[i]);
        }
        rows++;
        right += best == label;
        loss += fmax(0, fmin(-log(label < 0 ? 0 : values[(size_t)label]), SPW_MAX_LOG_LOSS));
    }
    *scores = (struct scores){{[METRIC_ACCURACY] = right / (double)rows,
                               [METRIC_LOG_LOSS] = loss / (double)rows,
                               [METRIC_AUC] = mean_auc(&ranking, task->classes, wins, rows)}};
    free(ranking.chances);
    return SPW_OK;
}

spw_status scores_measure(const struct task *task, const struct table *table,
                          struct predictor predictor, struct scores *scores)
{
    double sum = 0, rows = 0, value;

    if (task->classes)
        return measure_classes(task, table, predictor, scores);
    for (size_t row = 0; row < table->features.rows; row++) {
        if (!isnan(table->labels[row])) {
            predictor.predict(predictor.source, row, &value);
            sum += (value - table->labels[row]) * (value - table->labels[row]);
            rows++;
        }
    }
    *scores = (struct scores){{[METRIC_RMSE] = sqrt(sum / rows)}};
    return SPW_OK;
}

void scores_print_others(FILE *file, const struct task *task, const struct scores *scores)
{
    if (!task->classes)
        return;
    fprintf(file, ", log loss %.4f, ", scores->of[METRIC_LOG_LOSS]);
    if (isnan(scores->of[METRIC_AUC]))
        fputs("no AUC for one class", file);
    else
        fprintf(file, "AUC %.4f", scores->of[METRIC_AUC]);
}

json_t *scores_put(json_t *object, const char *prefix, const struct task *task,
                   const struct scores *scores)
{
    char key[32];

    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        snprintf(key, sizeof key, "%s%s", prefix, metric_names[metric]);
        if (metric_suits(metric, task))
            object = json_put(object, key, json_of_number(TASK_SCORE_FORMAT, scores->of[metric]));
    }
    return object;
}
