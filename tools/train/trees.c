/* spillway train gbdt, and forest */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "kernels/forest.h"
#include "kernels/gbdt.h"
#include "tools/data/model_file.h"
#include "tools/train/request.h"
#include "tools/train/train.h"

struct run {
    struct table train, test; /* without test rows, the training rows are scored */
    struct task task;
    struct spw_model model;
    double score;
    spw_stats paging;
};

static spw_status read_tables(const struct request *request, struct run *run)
{
    struct table_options alike = request->table;

    alike.like = &run->train.schema;
    alike.categories = NULL;
    SPW_TRY(table_read(request->path, &request->table, &run->train));
    if (request->test_every)
        SPW_TRY(table_hold_out(&run->train, request->test_every, &run->test));
    if (request->test_path)
        SPW_TRY(table_read(request->test_path, &alike, &run->test));
    SPW_TRY(task_choose(&run->train, request->path, request->kind, &run->task));
    task_encode(&run->task, &run->train);
    task_encode(&run->task, &run->test);
    return request->model_path ? model_check_savable(request->model_path, &run->train.schema)
                               : SPW_OK;
}

static const struct table *scored_table(const struct run *run)
{
    return run->test.features.rows ? &run->test : &run->train;
}

static unsigned features_per_split(double wanted, size_t features)
{
    double all = (double)features;
    double count = wanted == FEATURES_SQRT   ? sqrt(all)
                   : wanted == FEATURES_LOG2 ? log2(all)
                   : wanted == FEATURES_ALL  ? all
                   : wanted < 1              ? wanted * all
                                             : wanted;

    return (unsigned)fmax(1, fmin(all, count));
}

static spw_status fit(const struct request *request, struct run *run, spw_progress *progress)
{
    const struct tuning *tuning = &request->tuning;
    const struct spw_examples examples = {&run->train.features, run->train.labels,
                                          run->task.classes};
    const struct spw_gbdt_settings gbdt = {(unsigned)tuning->trees, (unsigned)tuning->depth,
                                           (unsigned)tuning->bins, tuning->eta, progress};
    const struct spw_forest_settings forest = {
        .trees = gbdt.rounds,
        .depth = gbdt.depth,
        .bins = gbdt.bins,
        .max_features = features_per_split(tuning->max_features, run->train.features.columns),
        .min_samples_split = (unsigned)tuning->min_samples_split,
        .streams = (unsigned)request->streams,
        .seed = tuning->seed,
        .progress = progress,
    };

    return request->is_forest ? spw_forest_train(&examples, &forest, &run->model)
                              : spw_gbdt_train(&examples, &gbdt, &run->model);
}

static spw_status train(const struct request *request, struct run *run)
{
    float *margins;

    SPW_TRY(read_tables(request, run));
    SPW_TRY(spw_get_stats(0, &run->paging));

    spw_status status = fit(request, run, train_progress_begin());

    train_progress_end();
    SPW_TRY(status);
    if (request->model_path)
        SPW_TRY(model_save(request->model_path, &run->model, &run->train.schema, &run->task));
    SPW_TRY(spw_model_apply(&run->model, &scored_table(run)->features, &margins));
    run->score = task_score(&run->task, scored_table(run), &run->model, margins);
    free(margins);
    return spw_get_stats(0, &run->paging);
}

static void print_json(const struct run *run)
{
    printf("{\n  \"%s\": %.10g,\n  \"model_hash\": \"%016" PRIx64 "\",\n", task_metric(&run->task),
           run->score, spw_model_hash(&run->model));
    printf("  \"train_rows\": %zu,\n  \"test_rows\": %zu,\n", run->train.features.rows,
           run->test.features.rows);
    printf("  \"features\": %zu,\n  \"classes\": %u,\n", run->train.features.columns,
           run->task.classes);
    train_print_paging_json(&run->paging, "");
    putchar('\n');
}

static void print_text(const struct request *request, const struct run *run)
{
    size_t features = run->train.features.columns, categories = 0;

    for (size_t i = 0; i < features; i++)
        categories += schema_words(&run->train.schema, i) != NULL;
    printf("table       %zu training rows, %zu features", run->train.features.rows, features);
    printf(categories ? " (%zu of them words), " : ", ", categories);
    printf(run->task.classes ? "%u classes\n" : "regression\n", run->task.classes);
    printf("model       %" PRIu64 " trees of depth %" PRIu64 ", hash %016" PRIx64 "\n",
           request->tuning.trees * (request->is_forest ? 1 : run->model.outputs),
           request->tuning.depth, spw_model_hash(&run->model));
    printf(run->task.classes ? "%-11s %.4f" : "%-11s %.6g", task_metric(&run->task), run->score);
    printf(" on %zu %s rows\n", scored_table(run)->features.rows,
           run->test.features.rows ? "test" : "training");
    train_print_paging(&run->paging);
}

int train_trees(char **argv, bool is_forest)
{
    struct request request;
    struct run run = {.paging.size = sizeof run.paging};

    request_parse(argv, is_forest, &request);

    spw_status status = train(&request, &run);

    if (status == SPW_OK && request.json)
        print_json(&run);
    else if (status == SPW_OK)
        print_text(&request, &run);
    if (status == SPW_OK)
        status = spw_shutdown();
    spw_model_free(&run.model);
    table_free(&run.test);
    table_free(&run.train);
    return cli_conclude(status);
}
