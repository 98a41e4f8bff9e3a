#include "tests/support/command.h"

#define TRAIN "spillway train gbdt t.csv "
#define CLIENT BUILD_DIR "/tests/driver-client "

static const struct {
    const char *command;
    int status;
    const char *message;
} mistakes[] = {
    {"spillway fly", 2, "unknown command 'fly'"},
    {"CUDA_VISIBLE_DEVICES= spillway doctor", 1, "no GPU"},
    {EMULATE "spillway doctor --gpu 1", 1, "there is no GPU 1"},
    {"spillway run", 2, "run needs a command"},
    {"spillway run no-such-program", 127, "cannot run no-such-program: No such file"},
    {"spillway run ./t.csv", 126, "cannot run ./t.csv: Permission denied"},
    {"spillway run --assume often true", 2, "--assume: 'often' is neither stream nor reuse"},
    {"spillway run --quiet=1 true", 2, "--quiet takes no value"},
    {"SPILLWAY_STRICT=2 spillway run true", 2, "SPILLWAY_STRICT: '2' is neither 1 nor 0"},
    {EMULATE "spillway run --advertise 3G --host-limit 1G true", 2,
     "--advertise: 3 GiB is more than the budget (896 MiB) and the host limit (1 GiB)"},
    {TRAIN "--quiet", 2, "unknown flag '--quiet'"},
    {"spillway train gbdt", 2, "train needs a table"},
    {"spillway train svm t.csv", 2, "unknown model 'svm'"},
    {"spillway train forest t.csv --eta 0.1", 2, "unknown flag '--eta'"},
    {"spillway train forest t.csv --max-features 1.5", 2, "'1.5' is not a count, a share"},
    {"spillway train gnn t.csv", 1, "t.csv: Not a directory"},
    {"spillway train gnn .", 1, ". has no nodes.svm"},
    {TRAIN "--model t.csv", 2, "--model would overwrite the table"},
    {TRAIN "--model no/such", 1, "cannot write no/such"},
    {TRAIN "--categories z", 1, "there is no category column 'z'"},
    {"spillway predict t.csv", 2, "predict needs a model and a table"},
    {"spillway predict t.csv t.csv", 1, "t.csv: it is no model in JSON"},
    {"spillway generate table t.csv", 1, "cannot write t.csv: File exists"},
    {"spillway generate tree t", 2, "generate needs a kind and a place"},
    {"spillway bench --load gbdt,gnm", 2, "there is no load 'gnm'"},
    {"spillway bench --policy lru", 2, "policies go after --choice"},
    {"CUDA_VISIBLE_DEVICES= spillway bench", 1, "no GPU"},
    {EMULATE "spillway bench --budget 128K", 2, "the benchmark needs 8 chunks"},
    {TRAIN "extra.csv", 2, "'extra.csv'"},
    {TRAIN "--dept 3", 2, "unknown flag '--dept'"},
    {TRAIN "--depth", 2, "--depth needs a value"},
    {TRAIN "--depth 0", 2, "--depth: '0' is not a whole number from 1 to 15"},
    {TRAIN "--rounds=-1", 2, "--rounds: '-1'"},
    {TRAIN "--eta nan", 2, "--eta: 'nan'"},
    {TRAIN "--json=1", 2, "--json takes no value"},
    {TRAIN "--task ranking", 2, "'ranking'"},
    {TRAIN "--budget 12X", 2, "--budget: '12X' is not a size"},
    {TRAIN "--budget 120%", 2, "'120%' is not a percentage"},
    {TRAIN "--budget 0", 2, "above 0"},
    {TRAIN "--policy mru", 2,
     "unknown policy 'mru'; the policies are: fifo lru lfu arc lfu-aging auto"},
    {TRAIN "--mover dma", 2, "unknown mover 'dma'; the movers are: vmm managed"},
    {"SPILLWAY_POLICY=mru " TRAIN, 2, "SPILLWAY_POLICY: unknown policy"},
    {TRAIN "--test t.csv --test-every 2", 2, "exclude each other"},
    {TRAIN "--test-every 9", 2, "holds out none of the 4 rows"},
    {TRAIN "--label c", 1, "t.csv:1: there is no label column 'c'"},
    {"spillway train gbdt none.csv", 1, "none.csv: No such file"},
    {"spillway train gbdt .", 1, ".: Is a directory"},
    {"CUDA_VISIBLE_DEVICES= " TRAIN, 1, "no GPU"},
    {EMULATE TRAIN "--chunk 100K", 2, "a chunk of 100 KiB is not a multiple of this GPU's 64 KiB"},
    {EMULATE TRAIN "--budget 1K", 2, "a budget of 1 KiB is less than one chunk"},
    {EMULATE TRAIN "--budget 64K --host-limit 0 --depth 15", 1, "out of memory"},
    {EMULATE TRAIN "--stats no/such", 1, "cannot write"},
    {EMULATE TRAIN ">/dev/full", 1, "cannot write the output"},
    {EMULATE "--fail cuLaunchKernel:3:719 " TRAIN, 1, "cuLaunchKernel failed"},
    {"spillway emulate -- true", 2, "needs --memory"},
    {"spillway emulate --memory 1G", 2, "needs a command"},
    {"spillway emulate --memory lots true", 2, "'lots' is not a size"},
    {EMULATE "--granularity 3M true", 2, "not a power of two"},
    {EMULATE "--kernels none.so true", 2, "none.so: No such file"},
    {EMULATE "--kernels t.csv true", 1, "--kernels"},
    {EMULATE "--fail cuNothing:1 true", 2, "--fail"},
    {EMULATE "./none", 127, "cannot run ./none"},
};

TEST_EACH(a_mistake_gets_one_line_and_its_status, COUNT(mistakes))
{
    write_text("t.csv", "a,b\n1,0\n2,1\n3,0\n4,1\n");

    struct outcome outcome = run("%s", mistakes[_i].command);

    EXPECT_IN(outcome.err, mistakes[_i].message);
    ck_assert_int_eq(outcome.status, mistakes[_i].status);
    ck_assert_str_eq(strchr(outcome.err, '\n'), "\n");
}

TEST(help_lists_the_paging_flags)
{
    struct outcome outcome = run("spillway train --help");

    EXPECT_SUCCESS(outcome);
    EXPECT_IN(outcome.out, "--host-limit SIZE|N%");
}

TEST(emulate_passes_on_the_status_and_signals)
{
    ck_assert_int_eq(run(EMULATE "sh -c 'exit 7'").status, 7);
    ck_assert_int_eq(run(EMULATE "sh -c 'kill -9 $$'").status, 137);
    ck_assert_int_eq(
        run(EMULATE "sh -c 'trap \"exit 9\" TERM; kill $PPID; while :; do :; done'").status, 9);
}

TEST(a_violation_fails_the_command)
{
    struct outcome outcome = run(EMULATE "--stats s.json " CLIENT "1 misbehave");

    ck_assert_int_eq(outcome.status, 1);
    EXPECT_IN(outcome.err, "violation: cuMemFree");
    ck_assert_double_eq(json_number(run("cat s.json").out, "violations"), 1);
}

TEST(descendants_share_the_gpu_and_an_exit_gives_memory_back)
{
    ck_assert_int_eq(run("spillway emulate --memory 8M " CLIENT "5 '" CLIENT "5'").status, 2);

    struct outcome outcome = run("spillway emulate --memory 8M --stats s.json " CLIENT "2 '" CLIENT
                                 "5 && " CLIENT "5' && cat s.json");

    EXPECT_SUCCESS(outcome);
    ck_assert_double_eq(json_number(outcome.out, "peak_device_bytes"), 7 * MIB);
    ck_assert_double_eq(json_number(outcome.out, "cuMemAlloc"), 3);
}

TEST_EACH(a_cuda_runtime_program_runs_on_the_stand_in, 10)
{
    struct outcome outcome =
        run("spillway emulate --memory 16M --devices 2 --seed %d --kernels " BUILD_DIR
            "/tests/.libs/kernels.so " BUILD_DIR "/tests/runtime-client-%s",
            _i, _i % 2 ? "legacy" : "per-thread");

    ck_assert_str_eq(outcome.out, "all right\n");
    ck_assert_str_eq(outcome.err, "");
}

TEST(the_example_runs_and_its_statistics_are_saved_at_exit)
{
    struct outcome outcome =
        run("SPILLWAY_STATS=s.json spillway emulate --memory 32M --kernels " BUILD_DIR
            "/examples/.libs/scale.so " BUILD_DIR "/examples/lease && cat s.json");

    EXPECT_SUCCESS(outcome);
    EXPECT_IN(outcome.out, "all right");
    ck_assert_double_gt(json_number(outcome.out, "evictions"), 0);
}

TEST(the_library_needs_only_libc_and_exports_only_its_api)
{
    struct outcome needed = run("readelf -d " BUILD_DIR "/.libs/libspillway.so | grep NEEDED | "
                                "grep -vE 'lib(c|m|dl|pthread)[.]so|ld-linux'");
    struct outcome difference = run(
        "nm -D --defined-only " BUILD_DIR
        "/.libs/libspillway.so | awk '$2 != \"A\" { print $3 }' | "
        "sed 's/@.*//' | sort >exported; grep -oE '^[a-z].* [*]?spw_[a-z_]+[(]' " SOURCE_DIR
        "/lib/include/spillway.h | grep -oE 'spw_[a-z_]+[(]' | tr -d '(' | sort | diff - exported");

    ck_assert_str_eq(needed.out, "");
    ck_assert_str_eq(needed.err, "");
    ck_assert_str_eq(difference.out, "");
    EXPECT_IN(run("cat exported").out, "spw_acquire");
}
