#include "tests/reference/reference.h"
#include "tests/support/cache.h"

TEST(small_tables_score_as_with_xgboost)
{
    ck_assert_double_gt(score_above_xgboost("iris", "accuracy", ""), -0.04);
    ck_assert_double_gt(score_above_xgboost("digits", "accuracy", ""), -0.01);
    ck_assert_double_lt(score_above_xgboost("diabetes", "rmse", "--budget 128K"), 3);
}

static const char *const traces[] = {
    "web07",
    "web12",
    "arc-OLTP",
    "cloudPhysicsIO",
    "loop",
    "mooncake-conversation",
    "mooncake-synthetic",
    "orm-busy",
};

TEST_EACH(policies_miss_as_often_as_in_libcachesim, COUNT(traces))
{
    struct outcome rows =
        run("zstd -dc " SHARED_DIR "/traces/%s.txt.zst | "
            "awk '!($1 in id) { id[$1] = n++ } { print id[$1] }' >ids && "
            "grep -E '^%s,.*,(FIFO|LRU|LFU|ARC),' " SHARED_DIR "/traces/expected.csv",
            traces[_i], traces[_i]);
    FILE *ids = fopen("ids", "r");
    uint32_t *requests = NULL;
    char line[32], *rest;
    size_t count = 0;
    int checked = 0;

    EXPECT_SUCCESS(rows);
    for (; fgets(line, sizeof line, ids); count++) {
        if (count % 65536 == 0)
            EXPECT((requests = realloc(requests, (count + 65536) * sizeof *requests)));
        requests[count] = (uint32_t)strtoul(line, NULL, 10);
    }
    for (char *row = strtok_r(rows.out, "\n", &rest); row; row = strtok_r(NULL, "\n", &rest)) {
        char *fields[6]; /* trace, requests, distinct, capacity, policy, misses */

        for (int i = 0; i < COUNT(fields); i++)
            fields[i] = strsep(&row, ",");
        ck_assert_uint_eq(count, strtoul(fields[1], NULL, 10));
        ck_assert_uint_eq(count_misses(fields[4], strtoul(fields[3], NULL, 10), requests, count),
                          strtoul(fields[5], NULL, 10));
        checked++;
    }
    ck_assert_int_eq(checked, 12);
    free(requests);
    fclose(ids);
}
