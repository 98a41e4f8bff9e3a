#include "tools/train/request.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "kernels/forest.h"
#include "tools/train/train.h"

static spw_status parse_task(const struct cli_flag *flag, const char *text)
{
    bool regression = strcmp(text, "regression") == 0;

    if (!regression && strcmp(text, "classification") != 0)
        return SPW_FAIL(SPW_ERR_INVALID, "'%s' is neither regression nor classification", text);
    *(enum task_kind *)flag->target = regression ? TASK_REGRESSION : TASK_CLASSIFICATION;
    return SPW_OK;
}

/* As in scikit-learn, 1 is one feature and 1.0 is all of them. */
static spw_status parse_max_features(const struct cli_flag *flag, const char *text)
{
    double *target = flag->target;
    char *end;

    *target = strtod(text, &end);
    if (strcmp(text, "sqrt") == 0 || strcmp(text, "log2") == 0)
        *target = *text == 's' ? FEATURES_SQRT : FEATURES_LOG2;
    else if (strcmp(text, "all") == 0 || (!*end && *target == 1 && strchr(text, '.')))
        *target = FEATURES_ALL;
    else if (*end || !(*target > 0 && *target <= SPW_MAX_FEATURES) ||
             (*target > 1 && *target != floor(*target)))
        return SPW_FAIL(SPW_ERR_INVALID,
                        "'%s' is not a count, a share up to 1.0, sqrt, log2 or all", text);
    return SPW_OK;
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;

    return one && other && stat(one, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static void check(const struct request *request)
{
    if (request->test_path && request->test_every)
        exit(cli_fail(CLI_BAD_USAGE, "--test and --test-every exclude each other"));
    if (request->table.header && request->table.no_header)
        exit(cli_fail(CLI_BAD_USAGE, "--header and --no-header exclude each other"));
    if (is_same_file(request->model_path, request->path) ||
        is_same_file(request->model_path, request->test_path))
        exit(cli_fail(CLI_BAD_USAGE, "--model would overwrite the table %s", request->model_path));
}

void request_parse(char **argv, bool is_forest, struct request *request)
{
    struct tuning *tuning = &request->tuning;

    *request = (struct request){
        .is_forest = is_forest,
        .streams = 4,
        .tuning = {.trees = 100,
                   .depth = is_forest ? 12 : 6,
                   .bins = 256,
                   .min_samples_split = 4,
                   .eta = 0.1,
                   .max_features = FEATURES_SQRT},
    };

    const struct cli_flag of_gbdt[] = {
        {"rounds", "N", "boosting rounds (100)", cli_count, &tuning->trees, 1, 1e6},
        {"depth", "N", "levels of each tree (6)", cli_count, &tuning->depth, 1, SPW_MAX_DEPTH},
        {"eta", "X", "learning rate (0.1)", cli_above_least, &tuning->eta, 0, 1},
        {"seed", "N", "has no effect on gbdt, which draws nothing at random", cli_count,
         &tuning->seed, 0, 0x1p64},
        {0},
    };
    const struct cli_flag of_forest[] = {
        {"trees", "N", "how many trees (100)", cli_count, &tuning->trees, 1, 1e6},
        {"depth", "N", "levels of each tree (12)", cli_count, &tuning->depth, 1, SPW_MAX_DEPTH},
        {"max-features", "N", "drawn for each split: a count, a share, sqrt, log2 or all (sqrt)",
         parse_max_features, &tuning->max_features, 0, 0},
        {"min-samples-split", "N", "fewest rows of the bag in a node that is split (4)", cli_count,
         &tuning->min_samples_split, 2, UINT32_MAX},
        {"streams", "N", "trees that grow at once (4)", cli_count, &request->streams, 1,
         SPW_MAX_STREAMS},
        {"seed", "N", "chooses the bags and the features (0)", cli_count, &tuning->seed, 0, 0x1p64},
        {0},
    };
    const struct cli_flag of_both[] = {
        {"bins", "N", "most bins for each feature (256)", cli_count, &tuning->bins, 2, 256},
        {"label", "NAME", "the label column, by name or from 1 (\"label\", or else the last)",
         cli_text, &request->table.label, 0, 0},
        {"categories", "A,B", "columns to read as words, whatever they look like", cli_text,
         &request->table.categories, 0, 0},
        {"header", NULL, "the first row is a header", cli_switch, &request->table.header, 0, 0},
        {"no-header", NULL, "the first row is data", cli_switch, &request->table.no_header, 0, 0},
        {"test", "FILE", "a table to score the model on", cli_text, &request->test_path, 0, 0},
        {"test-every", "K", "hold out every Kth row instead", cli_count, &request->test_every, 2,
         UINT32_MAX},
        {"task", "NAME", "regression or classification (judged by the labels)", parse_task,
         &request->kind, 0, 0},
        {"model", "FILE", "save the model there, as XGBoost's JSON", cli_text, &request->model_path,
         0, 0},
        {"json", NULL, "print the results as JSON", cli_switch, &request->json, 0, 0},
        {0},
    };
    const struct cli_syntax syntax = {
        .usage = is_forest ? "train forest TABLE [FLAGS]" : "train gbdt TABLE [FLAGS]",
        .summary = is_forest ? "Trains a random forest on the GPU. TABLE is CSV, TSV, LIBSVM or "
                               "IDX, and may be compressed."
                             : "Trains gradient-boosted trees on the GPU. TABLE is CSV, TSV, "
                               "LIBSVM or IDX, and may be\n"
                               "compressed. See also `train forest --help` and `train gnn --help`.",
        .flags = is_forest ? of_forest : of_gbdt,
        .more_flags = of_both,
        .paging = true,
    };

    request->path = train_parse(argv, &syntax, is_forest ? "forest" : "gbdt", "table");
    check(request);
}
