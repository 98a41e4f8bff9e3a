#include "tools/train/job.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/launch/fingerprint.h"
#include "kernels/trees/apply.h"
#include "kernels/trees/forest.h"
#include "tools/data/kernel_status.h"
#include "tools/data/model_save.h"
#include "tools/data/table_file.h"
#include "tools/train/mpi/ranks.h"

static bool has_several_labels(const struct table *table)
{
    for (size_t row = 1; row < table->features.rows; row++) {
        if (table->labels[row] != table->labels[0])
            return true;
    }
    return false;
}

spw_status job_read(const struct request *request, struct job *job)
{
    struct table_options alike = request->table;

    *job = (struct job){.request = request};
    alike.like = &job->train.schema;
    alike.categories = NULL;
    SPW_TRY(table_read(request->path, &request->table, &job->train));
    if (request->test_every)
        SPW_TRY(table_hold_out(&job->train, request->test_every, &job->test));
    if (request->test_path)
        SPW_TRY(table_read(request->test_path, &alike, &job->test));
    SPW_TRY(task_choose(&job->train, request->path, request->kind, &job->task));
    if (request->metric != METRIC_COUNT && !metric_suits(request->metric, &job->task))
        return SPW_FAIL(SPW_ERR_INVALID, "--metric %s does not suit a %s; see --task",
                        metric_names[request->metric],
                        job->task.classes ? "classification" : "regression");
    if (request->early_stopping && job->test.features.rows == 0)
        return SPW_FAIL(SPW_ERR_INVALID, "--early-stopping needs test rows, and there are none");
    task_encode(&job->task, &job->train);
    task_encode(&job->task, &job->test);
    if (request->metric == METRIC_AUC && request->model_count > 1 &&
        !has_several_labels(job_scored_table(job)))
        return SPW_FAIL(SPW_ERR_INVALID,
                        "--metric auc cannot pick a model, as the scored rows all have one class");
    return request->model_path && ranks_cluster()->rank == 0
               ? model_check_savable(request->model_path, &job->train.schema)
               : SPW_OK;
}

void job_free(struct job *job)
{
    table_free(&job->test);
    table_free(&job->train);
}

spw_status job_begin_on_ranks(const struct job *job)
{
    struct ranks_job own = {SPW_EMPTY_FINGERPRINT, SPW_EMPTY_FINGERPRINT};

    SPW_TRY(table_fingerprint(&job->train, &own.data));
    SPW_TRY(table_fingerprint(&job->test, &own.data));
    SPW_FINGERPRINT_VALUE(&own.settings, *job->request->models);
    SPW_FINGERPRINT_VALUE(&own.settings, job->task.classes);
    SPW_FINGERPRINT_VALUE(&own.settings, job->request->losses);
    SPW_FINGERPRINT_VALUE(&own.settings, job->request->early_stopping);
    return ranks_begin(own, job->request->path, 1);
}

const struct table *job_scored_table(const struct job *job)
{
    return job->test.features.rows ? &job->test : &job->train;
}

unsigned job_features_per_split(const struct job *job,
                                const struct hyperparameters *hyperparameters)
{
    double all = (double)job->train.features.columns, wanted = hyperparameters->max_features;
    double count = wanted == FEATURES_SQRT   ? sqrt(all)
                   : wanted == FEATURES_LOG2 ? log2(all)
                   : wanted == FEATURES_ALL  ? all
                   : wanted < 1              ? wanted * all
                                             : wanted;

    return (unsigned)fmax(1, fmin(all, count));
}

size_t job_max_measured_rounds(const struct job *job)
{
    const struct request *request = job->request;
    size_t rounds = 0;

    for (size_t i = 0; i < request->model_count; i++)
        rounds = spw_max(rounds, request->models[i].trees);
    return request->losses || request->early_stopping ? rounds : 0;
}

static void take_losses(void *argument, unsigned round, struct spw_round_losses losses)
{
    const struct job_output *output = argument;

    output->losses[round] = losses;
    output->outcome->measured_rounds = round + 1;
    if (output->show_losses)
        output->show_losses(round, losses);
}

static spw_status fit(const struct job *job, const struct hyperparameters *hyperparameters,
                      struct job_output *output, struct spw_model *model)
{
    const struct request *request = job->request;
    const struct spw_examples examples = {&job->train.features, job->train.labels,
                                          job->task.classes, job->shared};
    const struct spw_examples test = {&job->test.features, job->test.labels, job->task.classes,
                                      NULL};
    const struct spw_gbdt_watch watch = {take_losses, output, test.features->rows ? &test : NULL,
                                         (unsigned)request->early_stopping};
    const struct spw_gbdt_settings gbdt = {
        .rounds = (unsigned)hyperparameters->trees,
        .depth = (unsigned)hyperparameters->depth,
        .bins = (unsigned)hyperparameters->bins,
        .eta = hyperparameters->eta,
        .progress = output->progress,
        .cluster = ranks_cluster(),
        .watch = job_max_measured_rounds(job) ? &watch : NULL,
        .stop = job->is_interrupted,
    };
    const struct spw_forest_settings forest = {
        .trees = gbdt.rounds,
        .depth = gbdt.depth,
        .bins = gbdt.bins,
        .max_features = job_features_per_split(job, hyperparameters),
        .min_samples_split = (unsigned)hyperparameters->min_samples_split,
        .streams = (unsigned)request->streams,
        .seed = hyperparameters->seed,
        .progress = output->progress,
        .cpu_levels = (unsigned)spw_saturating_sub(gbdt.depth, request->cpu_from_depth),
        .stop = job->is_interrupted,
    };

    return kernel_status(request->is_forest ? spw_forest_train(&examples, &forest, model)
                                            : spw_gbdt_train(&examples, &gbdt, model));
}

/* With several models, model.json becomes model-0.json and so on. */
static spw_status save(const struct job *job, size_t number, const struct spw_model *model)
{
    const char *name = job->request->model_path, *slash = strrchr(name, '/');
    const char *file = slash ? slash + 1 : name, *dot = strrchr(file, '.');
    int stem = dot && dot > file ? (int)(dot - name) : (int)strlen(name);
    char *numbered;

    if (job->request->model_count == 1)
        return model_save(name, model, &job->train.schema, &job->task);
    if (asprintf(&numbered, "%.*s-%zu%s", stem, name, number, name + stem) < 0)
        return SPW_FAIL_MALLOC();

    spw_status status = model_save(numbered, model, &job->train.schema, &job->task);

    free(numbered);
    return status;
}

static spw_status score(const struct job *job, const struct spw_model *model,
                        const struct job_output *output)
{
    const struct table *table = job_scored_table(job);
    float *margins;

    SPW_TRY(kernel_status(spw_model_apply(model, &table->features, &margins)));

    const struct applied_model applied = {model, margins};
    struct predictor predictor = predictor_of_model(&applied);
    spw_status status = scores_measure(&job->task, table, predictor, &output->outcome->scores);

    for (size_t row = 0; row < table->features.rows && output->predictions; row++)
        predictor.predict(predictor.source, row, output->predictions + row * job_width(job));
    free(margins);
    return status;
}

spw_status job_run(const struct job *job, size_t number, struct job_output output)
{
    const struct spw_cluster *cluster = ranks_cluster();
    struct job_outcome *outcome = output.outcome;
    struct spw_model model;

    /* This call fails early if there is no GPU, before the table is binned. */
    SPW_TRY(paging_take(cluster->first_gpu, &outcome->paging));
    SPW_TRY(fit(job, &job->request->models[number], &output, &model));
    outcome->rounds = model.tree_count / model.outputs;
    outcome->trees = job->request->is_forest ? outcome->rounds : model.tree_count;
    outcome->hash = spw_model_hash(&model);

    /* One rank's Ctrl-C has stopped them all. */
    uint64_t interrupted_ranks = *job->is_interrupted;
    spw_status status = kernel_status(cluster->sum(&interrupted_ranks, 1));

    if (interrupted_ranks > 0)
        *job->is_interrupted = true;
    if (status == SPW_OK && cluster->rank == 0 && job->request->model_path)
        status = save(job, number, &model);
    if (status == SPW_OK && cluster->rank == 0)
        status = score(job, &model, &output);
    spw_model_free(&model);
    SPW_TRY(status);
    return paging_take(cluster->first_gpu, &outcome->paging);
}
