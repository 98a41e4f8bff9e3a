#include "tools/predict/trees.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/trees/apply.h"
#include "tools/cli/exit.h"
#include "tools/cli/flags.h"
#include "tools/data/kernel_status.h"
#include "tools/data/metrics.h"
#include "tools/data/model_load.h"
#include "tools/data/table_file.h"
#include "tools/data/table_flags.h"
#include "tools/io/json.h"
#include "tools/io/printable.h"
#include "tools/predict/assumed_label.h"
#include "tools/predict/output.h"

struct run {
    struct spw_model model;
    struct schema schema;
    struct task task;
    struct table table;
    float *margins;
    struct scores scores;
    bool json, probabilities;
};

static void print_class(const struct run *run, unsigned number)
{
    print_csv_field(task_class_name(&run->task, &run->schema, number, (char[TASK_NAME_BYTES]){0}));
}

/* The names change in place, so this must wait until the table's labels have been looked up. */
static void make_classes_printable(const struct schema *schema)
{
    const struct vocabulary *words = schema_words(schema, schema->features);

    for (size_t i = 0; words && i < words->count; i++)
        make_printable(words->words[i]);
}

static void print_classes(const struct run *run)
{
    for (unsigned i = 0; i < run->task.classes; i++) {
        fputs(i ? "," : "", stdout);
        print_class(run, i);
    }
}

static void print_row(const struct run *run, const float *margins)
{
    double probabilities[SPW_MAX_CLASSES];

    if (run->probabilities) {
        spw_model_probabilities(&run->model, margins, probabilities);
        for (unsigned i = 0; i < run->task.classes; i++)
            printf("%s" PROBABILITY_FORMAT, i ? "," : "", probabilities[i]);
    } else if (run->task.classes) {
        print_class(run, (unsigned)spw_model_predict(&run->model, margins));
    } else {
        printf(VALUE_FORMAT, spw_model_predict(&run->model, margins));
    }
}

static size_t labelled_rows(const struct run *run)
{
    size_t count = 0;

    for (size_t row = 0; row < run->table.features.rows; row++)
        count += !isnan(run->table.labels[row]);
    return count;
}

static json_t *class_json(const struct run *run, unsigned number)
{
    return schema_words(&run->schema, run->schema.features)
               ? json_of_text(task_class_name(&run->task, &run->schema, number, NULL))
               : json_of_number(TASK_LABEL_FORMAT, run->task.labels[number]);
}

static json_t *row_json(const struct run *run, const float *margins)
{
    double probabilities[SPW_MAX_CLASSES];

    if (!run->task.classes)
        return json_of_number(VALUE_FORMAT, spw_model_predict(&run->model, margins));
    if (!run->probabilities)
        return class_json(run, (unsigned)spw_model_predict(&run->model, margins));

    json_t *json = json_array();

    spw_model_probabilities(&run->model, margins, probabilities);
    for (unsigned i = 0; i < run->task.classes; i++)
        json = json_append(json, json_of_number(PROBABILITY_FORMAT, probabilities[i]));
    return json;
}

static spw_status print_json(const struct run *run)
{
    json_t *head = json_pack("{so}", "rows", json_of_count(run->table.features.rows));
    json_t *classes = json_array();
    struct json_list predictions;

    head = json_put(head, "task", json_string(task_name(&run->task)));
    if (labelled_rows(run) > 0) {
        head = json_put(head, "label", json_of_text(run->table.label_title));
        head = json_put(head, "scored_rows", json_of_count(labelled_rows(run)));
        head = scores_put(head, "", &run->task, &run->scores);
    }
    for (unsigned i = 0; i < run->task.classes; i++)
        classes = json_append(classes, class_json(run, i));
    SPW_TRY(json_list_begin(&predictions, json_put(head, "classes", classes), "predictions"));
    for (size_t row = 0; row < run->table.features.rows; row++)
        SPW_TRY(json_list_add(&predictions, row_json(run, run->margins + row * run->model.outputs),
                              JSON_ONE_LINE));
    json_list_end(&predictions);
    return SPW_OK;
}

static void print_scores(const struct run *run)
{
    enum metric first = metric_default(&run->task);

    fprintf(stderr, "%s %.6g on %zu rows", metric_names[first], run->scores.of[first],
            labelled_rows(run));
    scores_print_others(stderr, &run->task, &run->scores);
    fprintf(stderr, ": a %s of %s\n", task_name(&run->task), run->table.label_title);
}

static void print_text(const struct run *run)
{
    if (run->probabilities) {
        print_classes(run);
        putchar('\n');
    }
    for (size_t row = 0; row < run->table.features.rows; row++) {
        print_row(run, run->margins + row * run->model.outputs);
        putchar('\n');
    }
    fflush(stdout);
    if (labelled_rows(run) > 0)
        print_scores(run);
}

static void undo_link(struct run *run)
{
    for (size_t row = 0; row < run->table.features.rows && run->task.link != TASK_IDENTITY; row++) {
        float *margin = &run->margins[row];

        *margin = run->task.link == TASK_LOG ? expf(*margin) : 1 / (1 + expf(-*margin));
    }
}

static spw_status predict(const char *model_path, const char *path,
                          const struct table_options *options, struct run *run)
{
    SPW_TRY(model_load(model_path, &run->model, &run->schema, &run->task));
    if (run->probabilities && !run->task.classes)
        return SPW_FAIL(SPW_ERR_INVALID, "%s is a regression, and has no probabilities",
                        model_path);
    SPW_TRY(table_read(path, options, &run->table));
    if (run->task.classes)
        SPW_TRY(assumed_label_check_classes(&run->table, path, &run->task, &run->schema));
    task_encode(&run->task, &run->table);
    SPW_TRY(kernel_status(spw_model_apply(&run->model, &run->table.features, &run->margins)));
    undo_link(run);
    if (labelled_rows(run) > 0)
        SPW_TRY(scores_measure(
            &run->task, &run->table,
            predictor_of_model(&(struct applied_model){&run->model, run->margins}), &run->scores));
    if (!run->task.classes)
        SPW_TRY(
            assumed_label_check_fit(&run->table, path, run->scores.of[METRIC_RMSE], &run->schema));
    make_classes_printable(&run->schema);
    if (run->json)
        SPW_TRY(print_json(run));
    else
        print_text(run);
    return spw_shutdown();
}

int predict_trees(char **argv)
{
    struct run run = {0};
    struct table_options options = {.like = &run.schema, .may_lack_labels = true};
    const char *model_path = NULL;
    const struct cli_flag flags[] = {
        {"model", "FILE", "the model, if it does not come before the table", cli_text, &model_path,
         0, 0},
        {"probabilities", NULL, "print each class's, under a row of their names", cli_switch,
         &run.probabilities, 0, 0},
        TABLE_FLAGS(&options),
        {"json", NULL, "print the results as JSON", cli_switch, &run.json, 0, 0},
        {0},
    };
    const struct cli_syntax syntax = {
        .usage = "predict MODEL TABLE [FLAGS]",
        .summary = "Prints a prediction for each row, from trees in XGBoost's JSON or UBJSON. If "
                   "the table has\nlabels, the scores follow on standard error. For a GNN, see "
                   "`predict --embeddings --help`.",
        .flags = flags,
        .paging = spw_setting_rows,
    };
    char **words = cli_parse(argv, &syntax);

    if (!model_path && *words)
        model_path = *words++;
    if (!words[0] || words[1])
        return cli_fail(CLI_BAD_USAGE, "predict needs a model and a table: spillway %s",
                        syntax.usage);

    spw_status status = predict(model_path, *words, &options, &run);

    free(run.margins);
    table_free(&run.table);
    schema_free(&run.schema);
    spw_model_free(&run.model);
    return cli_conclude(status);
}
