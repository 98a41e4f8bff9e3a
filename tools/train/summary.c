#include "tools/train/summary.h"

#include <inttypes.h>
#include <stdio.h>

static json_t *losses_json(const struct spw_round_losses *losses, size_t rounds, bool of_test)
{
    json_t *json = json_array();

    for (size_t i = 0; i < rounds; i++)
        json = json_append(
            json, json_of_number(TASK_SCORE_FORMAT, of_test ? losses[i].test : losses[i].train));
    return json;
}

json_t *summary_put_model(json_t *json, const struct job *job, const struct job_outcome *outcome,
                          const struct spw_round_losses *losses)
{
    size_t rounds = outcome->measured_rounds;

    json = scores_put(json, "", &job->task, &outcome->scores);
    json = json_put(json, "model_hash", json_sprintf("%016" PRIx64, outcome->hash));
    json = json_put(json, job->request->is_forest ? "trees_kept" : "rounds_kept",
                    json_of_count(outcome->rounds));
    if (rounds > 0)
        json = json_put(json, "train_loss", losses_json(losses, rounds, false));
    if (rounds > 0 && job->test.features.rows > 0)
        json = json_put(json, "test_loss", losses_json(losses, rounds, true));
    return json;
}

static size_t unlabelled_rows(const struct job *job)
{
    return job->train.unlabelled_rows + (job->request->test_path ? job->test.unlabelled_rows : 0);
}

json_t *summary_put_job(json_t *json, const struct job *job, const struct job_outcome *outcome)
{
    json = json_put(json, "label", json_of_text(job->train.label_title));
    json = json_put(json, "task", json_string(task_name(&job->task)));
    json = json_put(json, "unlabelled_rows", json_of_count(unlabelled_rows(job)));
    json = json_put(json, "train_rows", json_of_count(job->train.features.rows));
    json = json_put(json, "test_rows", json_of_count(job->test.features.rows));
    json = json_put(json, "features", json_of_count(job->train.features.columns));
    json = json_put(json, "classes", json_of_count(job->task.classes));
    json = json_put(json, "interrupted", json_boolean(*job->is_interrupted));
    return json_put(json, "paging", paging_json(&outcome->paging));
}

void summary_print_table(const struct job *job)
{
    size_t features = job->train.features.columns, categories = 0;

    for (size_t i = 0; i < features; i++)
        categories += schema_words(&job->train.schema, i) != NULL;
    printf("table       %zu training rows, %zu features", job->train.features.rows, features);
    printf(categories ? " (%zu of them words), " : ", ", categories);
    printf(job->task.classes ? "%u classes\n" : "regression\n", job->task.classes);
    printf("task        a %s of %s", task_name(&job->task), job->train.label_title);
    printf(unlabelled_rows(job) ? "; skipped %zu rows with no label\n" : "\n",
           unlabelled_rows(job));
}

void summary_print_scores(const struct job *job, const char *title, const struct scores *scores)
{
    enum metric first = metric_default(&job->task);

    printf(job->task.classes ? "%-11s %.4f" : "%-11s %.6g", title ? title : metric_names[first],
           scores->of[first]);
    printf(" on %zu %s rows", job_scored_table(job)->features.rows,
           job->test.features.rows ? "test" : "training");
    scores_print_others(stdout, &job->task, scores);
    putchar('\n');
}
