#include "tests/reference/reference.h"

#include <unistd.h>

bool test_skips_all(void)
{
    if (access(SHARED_DIR "/data/expected.csv", R_OK) == 0)
        return false;
    puts("Skipped: there is no folder of reference data at " SHARED_DIR);
    return true;
}

double score_above_reference(const char *model, const char *table, const char *metric,
                             const char *flags)
{
    bool is_forest = strcmp(model, "forest") == 0;
    struct outcome expected =
        run("grep '^%s,%s,%s,' " SHARED_DIR "/data/expected.csv | cut -d, -f4", table,
            is_forest ? "rf" : model, metric);
    struct outcome trained =
        run(EMULATE "spillway train %s " SHARED_DIR "/data/%s.csv* --test-every 5 --json %s", model,
            table, flags);
    double reference = strtod(expected.out, NULL);

    EXPECT_SUCCESS(trained);
    EXPECT(reference > 0);
    printf("%s, %s: %s %.4f, %s %.4f\n", table, model, metric, json_number(trained.out, metric),
           is_forest ? "scikit-learn" : "XGBoost", reference);
    return json_number(trained.out, metric) - reference;
}

double graph_accuracy(const char *graph, int seed, int gpus)
{
    struct outcome trained = run(EMULATE "--devices %d spillway train gnn " SHARED_DIR
                                         "/data/%s --json --seed %d --gpus %d",
                                 gpus, graph, seed, gpus);

    EXPECT_SUCCESS(trained);
    printf("%s, seed %d, --gpus %d: accuracy %.4f\n", graph, seed, gpus,
           json_number(trained.out, "accuracy"));
    return json_number(trained.out, "accuracy");
}
