#include "tools/train/sweep.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "lib/base/size.h"
#include "tools/cli/exit.h"
#include "tools/train/progress_bar.h"
#include "tools/train/runners.h"
#include "tools/train/summary.h"

static json_t *put_model(json_t *json, const struct job *job, const struct results *results,
                         size_t number)
{
    return summary_put_model(json, job, &results->entries[number].outcome,
                             results->losses + number * job_max_measured_rounds(job));
}

static json_t *model_json(const struct job *job, const struct results *results, size_t number)
{
    const struct request *request = job->request;
    const struct hyperparameters *hyperparameters = &request->models[number];
    json_t *json = json_object();

    json = json_put(json, "model", json_of_count(number));
    json = json_put(json, "runner", json_of_count(number % request->runners));
    json = json_put(json, request->is_forest ? "trees" : "rounds",
                    json_of_count(hyperparameters->trees));
    json = json_put(json, "depth", json_of_count(hyperparameters->depth));
    json = json_put(json, "bins", json_of_count(hyperparameters->bins));
    if (request->is_forest) {
        json = json_put(json, "max_features",
                        json_of_count(job_features_per_split(job, hyperparameters)));
        json =
            json_put(json, "min_samples_split", json_of_count(hyperparameters->min_samples_split));
        json = json_put(json, "seed", json_of_count(hyperparameters->seed));
    } else {
        json = json_put(json, "eta", json_of_number("%.10g", hyperparameters->eta));
    }
    return json_put(put_model(json, job, results, number), "paging",
                    paging_json(&results->entries[number].outcome.paging));
}

static spw_status print_all_json(const struct job *job, const struct results *results,
                                 const struct entry *best, const struct scores *ensemble)
{
    size_t number = (size_t)(best - results->entries);
    json_t *json = put_model(json_object(), job, results, number), *models = json_array();

    json = json_put(json, "best_model", json_of_count(number));
    json = scores_put(json, "ensemble_", &job->task, ensemble);
    for (size_t i = 0; i < job->request->model_count; i++) {
        if (results->entries[i].status == SPW_OK)
            models = json_append(models, model_json(job, results, i));
    }
    return json_print(summary_put_job(json_put(json, "runners", models), job, &best->outcome),
                      JSON_ALL_LEVELS);
}

static void print_row(const struct job *job, size_t number, const struct job_outcome *outcome)
{
    const struct hyperparameters *hyperparameters = &job->request->models[number];
    const spw_stats *paging = &outcome->paging.stats;

    printf("%5zu %6" PRIu64 " %5" PRIu64 " %4" PRIu64, number, outcome->rounds,
           hyperparameters->depth, hyperparameters->bins);
    if (job->request->is_forest)
        printf(" %8u %5" PRIu64 " %4" PRIu64, job_features_per_split(job, hyperparameters),
               hyperparameters->min_samples_split, hyperparameters->seed);
    else
        printf(" %6g", hyperparameters->eta);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        double score = outcome->scores.of[metric];

        if (metric == METRIC_AUC && isnan(score))
            printf(" %9s", "none");
        else if (metric_suits(metric, &job->task))
            printf(job->task.classes ? " %9.4f" : " %9.6g", score);
    }
    printf("  %016" PRIx64 " %10s %10s %10s %10s\n", outcome->hash,
           SPW_SIZE(paging->peak_shared_bytes), SPW_SIZE(paging->peak_workspace_bytes),
           SPW_SIZE(paging->peak_scratch_bytes),
           SPW_SIZE(paging->bytes_to_device + paging->bytes_to_host));
}

static void print_all(const struct job *job, const struct results *results,
                      const struct entry *best, const struct scores *ensemble)
{
    char title[32];

    summary_print_table(job);
    printf("\nmodel %s", job->request->is_forest ? " trees depth bins features split seed"
                                                 : "rounds depth bins    eta");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (metric_suits(metric, &job->task))
            printf(" %9s", metric_names[metric]);
    }
    printf("  %-16s %10s %10s %10s %10s\n", "hash", "shared", "workspace", "scratch", "moved");
    for (size_t i = 0; i < job->request->model_count; i++) {
        if (results->entries[i].status == SPW_OK)
            print_row(job, i, &results->entries[i].outcome);
    }
    putchar('\n');
    snprintf(title, sizeof title, "best (%td)", best - results->entries);
    summary_print_scores(job, title, &best->outcome.scores);
    summary_print_scores(job, "ensemble", ensemble);
}

/* Returns NULL if no model was trained. */
static const struct entry *find_best(const struct job *job, const struct results *results)
{
    const struct entry *best = NULL;
    enum metric metric = job->request->metric;

    if (metric == METRIC_COUNT)
        metric = metric_default(&job->task);
    for (size_t i = 0; i < job->request->model_count; i++) {
        const struct entry *entry = &results->entries[i];

        if (entry->status == SPW_OK &&
            (!best || metric_is_better(metric, entry->outcome.scores.of[metric],
                                       best->outcome.scores.of[metric])))
            best = entry;
    }
    return best;
}

/*
 * The models that were trained are printed even if others failed. If all failed, one message says
 * why.
 */
static int report(const struct job *job, const struct results *results)
{
    const struct entry *best = find_best(job, results);
    int exit_status = results->has_failed ? CLI_FAILED : CLI_DONE;
    struct scores ensemble;

    if (!best)
        return cli_conclude(SPW_FAIL(results->entries->status, "%s", results->entries->error));
    if (cli_conclude(runners_score_ensemble(job, results, &ensemble)) != CLI_DONE)
        return CLI_FAILED;
    if (!job->request->json)
        print_all(job, results, best, &ensemble);
    else if (cli_conclude(print_all_json(job, results, best, &ensemble)) != CLI_DONE)
        exit_status = CLI_FAILED;
    for (size_t i = 0; i < job->request->model_count; i++) {
        if (results->entries[i].status != SPW_OK && !results->entries[i].was_skipped)
            exit_status = cli_fail(CLI_FAILED, "model %zu: %s", i, results->entries[i].error);
    }
    return exit_status;
}

int sweep_run(const struct job *job)
{
    struct results results = {0};
    spw_status status = runners_run(*job, train_progress_begin(), &results);

    train_progress_end();

    int exit_status = status == SPW_OK ? report(job, &results) : cli_conclude(status);

    runners_free(&results);
    return exit_status;
}
