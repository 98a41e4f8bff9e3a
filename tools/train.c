/* spillway train */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/runtime/stats.h"
#include "lib/status/size.h"
#include "tools/cli.h"
#include "tools/task.h"

struct request {
    const char *path, *label, *test_path;
    enum task_kind kind;
    uint64_t test_every, rounds, depth, bins, seed;
    double eta;
    bool json;
};

struct run {
    struct table train, test; /* without test rows, the training rows are scored */
    struct task task;
    struct spw_model model;
    double score;
    spw_stats paging;
};

static void show_progress(size_t done, size_t total)
{
    static const char full[] = "##############################";
    static size_t shown = SIZE_MAX;
    int width = sizeof full - 1;
    size_t percent = 100 * done / total;

    if (percent != shown)
        fprintf(stderr, "\rtraining [%-*.*s] %3zu%%", width, (int)(width * done / total), full,
                percent);
    shown = percent;
}

static spw_status read_tables(const struct request *request, struct run *run)
{
    SPW_TRY(table_read(request->path, request->label, &run->train));
    if (request->test_every)
        SPW_TRY(table_hold_out(&run->train, request->test_every, &run->test));
    if (request->test_path) {
        SPW_TRY(table_read(request->test_path, request->label, &run->test));
        SPW_TRY(table_check_alike(&run->train, &run->test, request->test_path));
    }
    SPW_TRY(task_choose(&run->train, request->path, request->kind, &run->task));
    task_encode(&run->task, &run->train);
    task_encode(&run->task, &run->test);
    return SPW_OK;
}

static const struct table *scored_table(const struct run *run)
{
    return run->test.features.rows ? &run->test : &run->train;
}

static spw_status score(struct run *run)
{
    const struct table *table = scored_table(run);
    double *predictions = calloc(table->features.rows, sizeof *predictions);
    spw_status status = predictions ? spw_model_predict(&run->model, &table->features, predictions)
                                    : SPW_FAIL_MALLOC();

    if (status == SPW_OK)
        run->score = task_score(&run->task, table, predictions);
    free(predictions);
    return status;
}

static spw_status train(const struct request *request, struct run *run)
{
    bool on_terminal = isatty(STDERR_FILENO);

    SPW_TRY(read_tables(request, run));

    const struct spw_gbdt_settings settings = {
        .classes = run->task.classes,
        .rounds = (unsigned)request->rounds,
        .depth = (unsigned)request->depth,
        .bins = (unsigned)request->bins,
        .eta = request->eta,
        .progress = on_terminal ? show_progress : NULL,
    };

    SPW_TRY(spw_get_stats(0, &run->paging));
    if (on_terminal)
        show_progress(0, 1);

    spw_status status =
        spw_gbdt_train(&run->train.features, run->train.labels, &settings, &run->model);

    if (on_terminal)
        fputs("\r\033[K", stderr);
    SPW_TRY(status);
    SPW_TRY(score(run));
    return spw_get_stats(0, &run->paging);
}

static const char *metric(const struct run *run)
{
    return run->task.classes ? "accuracy" : "rmse";
}

static void print_json(const struct run *run)
{
    printf("{\n  \"%s\": %.10g,\n  \"model_hash\": \"%016" PRIx64 "\",\n", metric(run), run->score,
           spw_model_hash(&run->model));
    printf("  \"train_rows\": %zu,\n  \"test_rows\": %zu,\n", run->train.features.rows,
           run->test.features.rows);
    printf("  \"features\": %zu,\n  \"classes\": %u,\n  \"paging\": ", run->train.features.columns,
           run->task.classes);
    spw_stats_print_json(stdout, &run->paging, "  ");
    printf("\n}\n");
}

static void print_text(const struct request *request, const struct run *run)
{
    const spw_stats *paging = &run->paging;

    printf("table       %zu training rows, %zu features, ", run->train.features.rows,
           run->train.features.columns);
    if (run->task.classes)
        printf("%u classes\n", run->task.classes);
    else
        printf("regression\n");
    printf("model       %" PRIu64 " trees of depth %" PRIu64 ", hash %016" PRIx64 "\n",
           request->rounds * run->model.outputs, request->depth, spw_model_hash(&run->model));
    printf(run->task.classes ? "%-11s %.4f" : "%-11s %.6g", metric(run), run->score);
    printf(" on %zu %s rows\n", scored_table(run)->features.rows,
           run->test.features.rows ? "test" : "training");
    printf("budget      %s in chunks of %s, policy %s\n", SPW_SIZE(paging->budget_bytes),
           SPW_SIZE(paging->chunk_bytes), paging->policy);
    printf("peak        %s allocated; frames: %s on the device, %s on the host\n",
           SPW_SIZE(paging->peak_allocated_bytes), SPW_SIZE(paging->peak_device_bytes),
           SPW_SIZE(paging->peak_host_bytes));
    printf("chunks      %" PRIu64 " hits, %" PRIu64 " misses, %" PRIu64 " prefetched, %" PRIu64
           " evicted\n",
           paging->hits, paging->misses, paging->prefetches, paging->evictions);
    printf("moved       %s to the device, %s to the host; about %s served in place\n",
           SPW_SIZE(paging->bytes_to_device), SPW_SIZE(paging->bytes_to_host),
           SPW_SIZE(paging->bytes_in_place));
}

static spw_status parse_task(const struct cli_flag *flag, const char *text)
{
    bool regression = strcmp(text, "regression") == 0;

    if (!regression && strcmp(text, "classification") != 0)
        return SPW_FAIL(SPW_ERR_INVALID, "'%s' is neither regression nor classification", text);
    *(enum task_kind *)flag->target = regression ? TASK_REGRESSION : TASK_CLASSIFICATION;
    return SPW_OK;
}

static spw_status parse_request(char **argv, struct request *request)
{
    const struct cli_flag flags[] = {
        {"label", "NAME", "the label column, by name or from 1 (\"label\", or else the last)",
         cli_text, &request->label, 0, 0},
        {"test", "FILE", "a table to score the model on", cli_text, &request->test_path, 0, 0},
        {"test-every", "K", "hold out every Kth row instead", cli_count, &request->test_every, 2,
         UINT32_MAX},
        {"task", "NAME", "regression or classification (judged by the labels)", parse_task,
         &request->kind, 0, 0},
        {"rounds", "N", "boosting rounds (100)", cli_count, &request->rounds, 1, 1e6},
        {"depth", "N", "levels of each tree (6)", cli_count, &request->depth, 1, SPW_MAX_DEPTH},
        {"eta", "X", "learning rate (0.1)", cli_above_least, &request->eta, 0, 1},
        {"bins", "N", "most bins for each feature (256)", cli_count, &request->bins, 2, 256},
        {"seed", "N", "has no effect on gbdt, which draws nothing at random", cli_count,
         &request->seed, 0, 0x1p64},
        {"json", NULL, "print the results as JSON", cli_switch, &request->json, 0, 0},
        {0},
    };
    const struct cli_syntax syntax = {
        .usage = "train gbdt TABLE [FLAGS]",
        .summary =
            "Trains gradient-boosted trees on the GPU. TABLE is CSV, or IDX images with their\n"
            "labels file beside them; either may be gzip-compressed.",
        .flags = flags,
        .paging = true,
    };
    char **words = cli_parse(argv, &syntax);

    if (words[0] && strcmp(words[0], "gbdt") != 0)
        return SPW_FAIL(SPW_ERR_INVALID, "unknown model '%s'; the only one is gbdt", words[0]);
    if (!words[0] || !words[1])
        return SPW_FAIL(SPW_ERR_INVALID, "train needs a table: spillway %s", syntax.usage);
    if (words[2])
        return SPW_FAIL(SPW_ERR_INVALID, "train takes one table, but '%s' follows it", words[2]);
    if (request->test_path && request->test_every)
        return SPW_FAIL(SPW_ERR_INVALID, "--test and --test-every exclude each other");
    request->path = words[1];
    return SPW_OK;
}

int train_main(char **argv)
{
    struct request request = {.rounds = 100, .depth = 6, .bins = 256, .eta = 0.1};
    struct run run = {.paging.size = sizeof run.paging};

    if (parse_request(argv, &request) != SPW_OK)
        return cli_conclude(SPW_ERR_INVALID);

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
