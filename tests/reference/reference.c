#include "tests/reference/reference.h"

#include <unistd.h>

bool test_skips_all(void)
{
    if (access(SHARED_DIR "/data/expected.csv", R_OK) == 0)
        return false;
    puts("Skipped: there is no folder of reference data at " SHARED_DIR);
    return true;
}

double score_above_xgboost(const char *table, const char *metric, const char *flags)
{
    struct outcome expected =
        run("grep '^%s,gbdt,%s,' " SHARED_DIR "/data/expected.csv | cut -d, -f4", table, metric);
    struct outcome trained =
        run(EMULATE "spillway train gbdt " SHARED_DIR "/data/%s.csv* --test-every 5 --json %s",
            table, flags);
    double reference = strtod(expected.out, NULL);

    EXPECT_SUCCESS(trained);
    EXPECT(reference > 0);
    printf("%s: %s %.4f, XGBoost %.4f\n", table, metric, json_number(trained.out, metric),
           reference);
    return json_number(trained.out, metric) - reference;
}
