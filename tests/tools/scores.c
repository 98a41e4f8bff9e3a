/* These tests cover what training reports and saves, and when it stops. */
#include "tests/support/command.h"

#define TRAIN EMULATE "spillway train "

/* A third of the first feature is missing. */
static void write_table(int rows, int classes)
{
    EXPECT_SUCCESS(run("spillway generate table - --rows %d --features 6 --classes %d | sed "
                       "'2~3s/^[^,]*//' >t.csv",
                       rows, classes));
}

TEST_EACH_UNLESS(gains_covers_and_scores_match_a_recount, 6, lacks_wheels())
{
    const char *kind = _i % 2 ? "forest" : "gbdt";

    write_table(900, _i / 2 * 2);
    EXPECT_SUCCESS(run(TRAIN "%s t.csv %s --depth 4 --model m.json --json >report", kind,
                       _i % 2 ? "--trees 8" : "--rounds 4 --eta 0.4 --losses"));

    struct outcome recount = run("env PYTHONPATH=" BUILD_DIR "/wheels/test python3 " SOURCE_DIR
                                 "/tests/support/recount.py %s m.json t.csv report",
                                 kind);

    EXPECT_SUCCESS(recount);
}

#define OVERFIT TRAIN "gbdt t.csv --test-every 3 --eta 0.9 --json "

TEST_EACH(early_stopping_keeps_the_rounds_up_to_the_lowest_test_loss, 3)
{
    const char *loss = _i ? "log_loss" : "rmse";

    write_table(400, 2 * _i);

    struct outcome stopped = run(OVERFIT "--early-stopping 3 --budget 256K");
    int kept = (int)json_number(stopped.out, "rounds_kept"), ran = 0;
    struct outcome plain = run(OVERFIT "--rounds %d", kept);
    char *next = strchr(strstr(stopped.out, "test_loss"), '[');

    ck_assert_uint_eq(json_hash(stopped.out), json_hash(plain.out));
    while (*next == '[' || *next == ',') {
        double above_best = strtod(next + 1, &next) - json_number(plain.out, loss);

        EXPECT(++ran == kept ? above_best * above_best < 1e-10 : above_best > 0);
    }
    ck_assert_int_eq(ran, kept + 3);
}

TEST(the_losses_are_printed_as_the_rounds_end)
{
    write_table(400, 2);

    struct outcome outcome = run(TRAIN "gbdt t.csv --rounds 2 --test-every 3 --losses");

    EXPECT_IN(outcome.out, "\nround 2     training loss 0.");
    EXPECT_IN(outcome.out, ", test loss 0.");
    EXPECT_IN(run(TRAIN "gbdt t.csv --early-stopping 3").err, "needs --test or --test-every");
}

/* Large steps classify this table best, but make the model too sure of itself. */
TEST(each_metric_picks_the_model_that_is_best_by_it)
{
    static const char *const metrics[] = {"accuracy", "log_loss", "auc"};
    static const char *const models[] = {"--eta 0.1", "--eta 1"};
    struct outcome alone[COUNT(models)];
    unsigned picked = 0;

    write_table(900, 2);
    for (int i = 0; i < COUNT(models); i++)
        alone[i] =
            run(TRAIN "gbdt t.csv --test-every 3 --rounds 60 --depth 9 --json %s", models[i]);
    for (int i = 0; i < COUNT(metrics); i++) {
        struct outcome sweep = run(TRAIN "gbdt t.csv --test-every 3 --rounds 60 --depth 9 --json "
                                         "--eta 0.1,1 --metric %s",
                                   metrics[i]);
        int best = (int)json_number(sweep.out, "best_model");

        ck_assert_uint_eq(json_hash(sweep.out), json_hash(alone[best].out));
        for (int other = 0; other < COUNT(models); other++) {
            double lead =
                json_number(sweep.out, metrics[i]) - json_number(alone[other].out, metrics[i]);

            EXPECT(i == 1 ? lead <= 0 : lead >= 0);
        }
        picked |= 1U << best;
    }
    ck_assert_int_gt(__builtin_popcount(picked), 1);
    EXPECT_IN(run(TRAIN "gbdt t.csv --metric rmse").err, "does not suit a classification");
}

static void write_test_rows_of_one_class(void)
{
    write_table(200, 2);
    EXPECT_SUCCESS(run("sed -n '1p; /,1$/p' t.csv >ones.csv"));
}

TEST(rows_of_one_class_have_no_auc)
{
    write_test_rows_of_one_class();
    EXPECT_IN(run(TRAIN "gbdt t.csv --rounds 1 --test ones.csv --model m.json").out,
              ", no AUC for one class\n");
    EXPECT_IN(run(EMULATE "spillway predict m.json ones.csv").err, ", no AUC for one class: ");
    EXPECT_IN(run(TRAIN "gbdt t.csv --rounds 1,2 --test ones.csv").out, " none  ");
    EXPECT_IN(run(TRAIN "gbdt t.csv --rounds 1 --test ones.csv --json").out, "\"auc\": null");
}

TEST(a_sweep_is_not_judged_by_an_auc_that_does_not_exist)
{
    write_test_rows_of_one_class();

    struct outcome sweep = run(TRAIN "gbdt t.csv --eta 0.1,1 --test ones.csv --metric auc");

    ck_assert_int_ne(sweep.status, 0);
    EXPECT_IN(sweep.err, "the scored rows all have one class");
}

/*
 * The launch log shows that training has begun. A shell would have a background job ignore the
 * signal, so the trainer runs in the foreground, and the sender behind it.
 */
static struct outcome interrupt(const char *arguments)
{
    return run("SPILLWAY_EMULATOR_LAUNCH_LOG=log " EMULATE
               "-- sh -c '(until test -s log; do sleep 0.01; done; kill -INT $$) & exec env "
               "--default-signal=INT spillway train %s --model m.json --json'",
               arguments);
}

TEST_EACH(ctrl_c_saves_the_trees_so_far, 3)
{
    const char *kind = _i ? "forest --trees" : "gbdt --rounds";
    char arguments[96];

    write_table(400, 0);
    snprintf(arguments, sizeof arguments, "%s 1000000 t.csv %s", kind,
             _i == 2 ? "--cpu-from-depth 2" : "");

    struct outcome stopped = interrupt(arguments);
    int kept = (int)json_number(stopped.out, _i ? "trees_kept" : "rounds_kept");
    struct outcome plain = run(TRAIN "%s %d t.csv --json", kind, kept);
    struct outcome saved = run(EMULATE "spillway predict m.json t.csv --json >all && head all");

    ck_assert_int_eq(stopped.status, 130);
    EXPECT_IN(stopped.out, "\"interrupted\": true");
    ck_assert_double_eq_tol(json_number(saved.out, "rmse"), json_number(plain.out, "rmse"), 1e-5);
}

TEST(ctrl_c_saves_each_runners_model_and_starts_no_more)
{
    write_table(400, 2);

    struct outcome stopped = interrupt("gbdt t.csv --rounds 1000000 --depth 2,3,4 --runners 2");

    ck_assert_int_eq(stopped.status, 130);
    ck_assert_str_eq(run("ls m*").out, "m-0.json\nm-1.json\n");
}

TEST(the_output_names_the_label_and_the_task_and_counts_rows_with_no_label)
{
    write_text("t.csv", "class,a,b\n0,1,0.5\n1,2,1.25\n0,3,\n1,4,2.5\n1,5,3.75\n");
    EXPECT_IN(run(TRAIN "gbdt t.csv --rounds 1").out,
              "a regression of column 3 (b); skipped 1 rows with no label\n");

    struct outcome named = run(TRAIN "gbdt t.csv --rounds 1 --label class --json");

    EXPECT_IN(named.out, "\"label\": \"column 1 (class)\",\n  \"task\": \"classification\"");
    ck_assert_double_eq(json_number(named.out, "unlabelled_rows"), 0);
}
