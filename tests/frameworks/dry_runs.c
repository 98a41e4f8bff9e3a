/* These tests run unmodified PyTorch and cuda.core under `spillway run`, as dry runs. */
#include <unistd.h>

#include "tests/support/command.h"

#define WHEELS BUILD_DIR "/wheels/torch"
#define JOB(name) " python3 " SOURCE_DIR "/tests/frameworks/" name

/* A violation fails the command. With its bytecode kept, PyTorch starts three times as fast. */
#define DRY_RUN                                                                                    \
    "env -u PYTHONDONTWRITEBYTECODE -u PYTORCH_CUDA_ALLOC_CONF PYTHONPATH=" WHEELS " "             \
    "PYTORCH_KERNEL_CACHE_PATH=. spillway emulate --dry-run --stats gpu.json "
#define PAGED " -- spillway run --stats paging.json "

#define NATIVE "backend:native"
#define EXPANDABLE "expandable_segments:True"
#define ASYNC "backend:cudaMallocAsync"

#define GPU_BYTES (96 * MIB)

enum { SKIPPED_STATUS = 77 };

/* With REQUIRE_TORCH, as in CI, the tests run anyway, and fail. */
bool test_skips_all(void)
{
    if (access(WHEELS "/installed", F_OK) == 0 || getenv("REQUIRE_TORCH"))
        return false;
    puts("Skipped the tests of PyTorch and cuda.core: ./quickstart test installs them, if it can "
         "fetch them");
    return true;
}

static double number_in(const char *file, const char *key)
{
    return json_number(run("cat %s", file).out, key);
}

static void expect_unsaid(const struct outcome *outcome, const char *text)
{
    ck_assert_msg(!strstr(outcome->err, text), "%s", outcome->err);
}

/* Checks, by the pager's counts and the emulator's, that the job paged twice the GPU's memory. */
static void expect_paged_at_twice(size_t gpu_bytes)
{
    double gpu = (double)gpu_bytes;

    ck_assert_double_eq(number_in("gpu.json", "violations"), 0);
    ck_assert_double_le(number_in("gpu.json", "peak_device_bytes"), gpu);
    ck_assert_double_ge(number_in("gpu.json", "peak_host_bytes"), gpu);
    ck_assert_double_ge(number_in("paging.json", "peak_allocated_bytes"), 2 * gpu);
    ck_assert_double_gt(number_in("paging.json", "evictions"), 0);
    ck_assert_double_gt(number_in("paging.json", "bytes_to_device"), 0);
    ck_assert_double_gt(number_in("paging.json", "bytes_to_host"), 0);
}

static const struct {
    const char *network, *options, *shown;
    int tensors;
} jobs[] = {
    {"transformer", NATIVE, "native", 51},
    {"transformer", EXPANDABLE, "\"is_expandable\": true", 51},
    {"transformer", ASYNC, "cudaMallocAsync", 51},
    {"convolutional", NATIVE, "native", 34},
    {"convolutional", ASYNC, "cudaMallocAsync", 34},
};

TEST_EACH(pytorch_trains_at_twice_the_gpu_and_its_weights_come_back, COUNT(jobs))
{
    struct outcome outcome =
        run("PYTORCH_ALLOC_CONF=%s " DRY_RUN "--memory %zu" PAGED "--" JOB("train.py %s"),
            jobs[_i].options, GPU_BYTES, jobs[_i].network);

    EXPECT_SUCCESS(outcome);
    EXPECT_IN(outcome.err, "garbage");
    EXPECT_IN(outcome.out, jobs[_i].shown);
    expect_unsaid(&outcome, "out of memory");
    if (strcmp(jobs[_i].options, ASYNC) == 0)
        expect_unsaid(&outcome, "--async-allocators");
    else
        EXPECT_IN(outcome.err, "--async-allocators");
    ck_assert_double_eq(json_number(outcome.out, "unchanged_tensors"), jobs[_i].tensors);
    ck_assert_double_ge(json_number(outcome.out, "peak_tensor_bytes"), 2 * GPU_BYTES);
    ck_assert_double_gt(number_in("gpu.json", "cuGraphLaunch"), 0);
    expect_paged_at_twice(GPU_BYTES);
}

TEST(a_dry_run_is_recorded_and_its_replay_sizes_a_budget)
{
    EXPECT_SUCCESS(run(DRY_RUN PAGED "--trace job.trace --" JOB("train.py convolutional")));
    ck_assert_double_eq(number_in("paging.json", "peak_host_bytes"), 0);

    struct outcome tight = run("spillway replay job.trace --policy lru --budget 128M --json");
    struct outcome ample = run("spillway replay job.trace --policy lru --budget 1G --json");

    EXPECT_SUCCESS(tight);
    EXPECT_SUCCESS(ample);
    ck_assert_double_gt(json_number(tight.out, "bytes_to_host"), 128 * MIB);
    ck_assert_double_gt(json_number(ample.out, "hits"), 0);
    ck_assert_double_eq(json_number(ample.out, "bytes_to_host"), 0);
}

/* The GPU is sm_80, so that flash attention runs too. */
TEST(pytorchs_operations_run_paged_in_expandable_segments)
{
    struct outcome outcome = run("SPILLWAY_EMULATOR_ARCH=80 PYTORCH_ALLOC_CONF=" EXPANDABLE
                                 " " DRY_RUN PAGED "--budget 16M --" JOB("operations.py"));

    EXPECT_SUCCESS(outcome);
    ck_assert_str_eq(outcome.out, "products\nattention\nconvolutions\nrecurrence\n"
                                  "kernels_compiled_at_run_time\nsorting_and_scans\n"
                                  "streams_and_memory\n");
    expect_unsaid(&outcome, "is only a stub");
    expect_unsaid(&outcome, "is turned off");
    expect_unsaid(&outcome, "was not paged");
    ck_assert_double_gt(number_in("paging.json", "bytes_to_host"), 0);
}

#define LENGTHS_GPU_BYTES (176 * MIB)

static double job_figure(const char *job, const char *key)
{
    return json_number(run("cat %s.json %s-paging.json", job, job).out, key);
}

/* A retry shows that the cache outgrew the card. */
TEST(batches_of_varying_length_stay_on_the_card_by_emptying_the_cache)
{
    static const char *const names[] = {"plain", "expandable"};
    struct outcome outcome =
        run(DRY_RUN "--memory %zu -- spillway run --" JOB("lengths.py plain,512,False "
                                                          "expandable,512,True"),
            LENGTHS_GPU_BYTES);

    EXPECT_SUCCESS(outcome);
    expect_unsaid(&outcome, "out of memory");
    expect_unsaid(&outcome, "spillway: ");
    for (size_t i = 0; i < COUNT(names); i++) {
        double moved = job_figure(names[i], "bytes_to_host") +
                       job_figure(names[i], "bytes_to_device") +
                       job_figure(names[i], "bytes_in_place");

        ck_assert_double_ge(job_figure(names[i], "retries"), 1);
        ck_assert_double_gt(job_figure(names[i], "peak_device_bytes"), LENGTHS_GPU_BYTES / 2.0);
        ck_assert_double_lt(moved, LENGTHS_GPU_BYTES / 10.0);
    }
}

/* The job makes 24 steps, and its tensors outgrow the card in the first half of them. */
TEST(a_job_that_is_too_large_does_not_empty_its_cache_at_every_step)
{
    static const char *const names[] = {"plain", "expandable"};

    EXPECT_SUCCESS(run(DRY_RUN "--memory 80M -- spillway run --" JOB("lengths.py plain,512,False "
                                                                     "expandable,512,True")));
    for (size_t i = 0; i < COUNT(names); i++) {
        ck_assert_double_gt(job_figure(names[i], "peak_tensor_bytes"), 80 * MIB);
        ck_assert_double_gt(job_figure(names[i], "bytes_to_host"), 0);
        ck_assert_double_le(job_figure(names[i], "retries"), 4);
    }
}

/* PyTorch's own limit causes the one retry under a fraction. */
static const struct {
    const char *name;
    int retries;
} first_spills[] = {
    {"plain", 1},
    {"private_pool", 1},
    {"max_split_size", 1},
    {"throw_on_oom", 1},
    {"last_try_under_a_fraction", 1},
    {"garbage_collection", 0},
    {"cache_disabled_by_a_call", 0},
    {"cache_disabled_by_a_variable", 0},
    {"pluggable", 0},
    {"pluggable_pool", 0},
    {"direct_call", 0},
    {"capture", 0},
    {"older_version", 0},
    {"stripped_library", 0},
};

TEST(pytorch_is_refused_only_where_it_tries_again)
{
    struct outcome outcome =
        run(DRY_RUN "--memory 64M -- spillway run --quiet --" JOB("retries.py"));

    EXPECT_SUCCESS(outcome);
    for (size_t i = 0; i < COUNT(first_spills); i++)
        ck_assert_msg(json_number(outcome.out, first_spills[i].name) == first_spills[i].retries,
                      "%s: %s", first_spills[i].name, outcome.out);

    /* Each thread may be refused once, in whatever order they run. */
    ck_assert_double_ge(json_number(outcome.out, "threads"), 1);
}

TEST(the_async_backend_captures_a_graph_after_memory_has_spilled)
{
    struct outcome outcome =
        run(DRY_RUN "--memory %zu" PAGED "--async-allocators --" JOB("late_graph.py"), GPU_BYTES);

    EXPECT_SUCCESS(outcome);
    EXPECT_IN(outcome.out, "cudaMallocAsync");

    /* A launch that finds no room for the graph's allocations is repeated. */
    ck_assert_double_ge(number_in("gpu.json", "cuGraphLaunch"), 3);
    expect_paged_at_twice(GPU_BYTES);
}

/* This is gpu-check's script too. It compares the tensor's values in both processes. */
TEST_EACH(a_tensor_crosses_to_another_process_while_its_owner_pages, 2)
{
    struct outcome outcome = run("PYTORCH_ALLOC_CONF=%s " DRY_RUN "--memory 192M" PAGED
                                 "-- python3 " SOURCE_DIR "/tests/gpu/frameworks.py torch-shared",
                                 _i ? EXPANDABLE : NATIVE);

    if (outcome.status == SKIPPED_STATUS && strstr(outcome.err, "pidfd")) {
        puts("Skipped sharing an expandable segment: this machine forbids pidfd_getfd");
        return;
    }
    EXPECT_SUCCESS(outcome);
    ck_assert_double_gt(number_in("gpu.json", "cuMemImportFromShareableHandle"), 0);
    expect_paged_at_twice(192 * MIB);
}

/* Rank 0 holds 64 MiB beside its model, and rank 1 holds 128 MiB. The launcher writes no file. */
TEST(torchruns_workers_divide_the_gpu_with_statistics_of_their_own)
{
    EXPECT_SUCCESS(run(DRY_RUN "--memory %zu -- spillway run --stats rank-%%r.json -- " WHEELS
                               "/bin/torchrun --standalone --local-addr 127.0.0.1 "
                               "--nproc-per-node 2 " SOURCE_DIR "/tests/frameworks/ranks.py",
                       GPU_BYTES));
    ck_assert_str_eq(run("ls rank-*").out, "rank-0.json\nrank-1.json\n");
    ck_assert_double_eq(number_in("rank-1.json", "peak_allocated_bytes") -
                            number_in("rank-0.json", "peak_allocated_bytes"),
                        64 * MIB);
    ck_assert_double_gt(number_in("rank-0.json", "bytes_to_host"), 0);
    ck_assert_double_gt(number_in("rank-1.json", "bytes_to_host"), 0);
}

/* This runs gpu-check's script, which would otherwise first run on a user's GPU. */
TEST_EACH(the_gpu_check_of_pytorch_runs, 2)
{
    struct outcome outcome =
        run(DRY_RUN PAGED "--budget 256M -- python3 " SOURCE_DIR "/tests/gpu/frameworks.py %s",
            _i ? "torch-graph" : "torch");

    EXPECT_SUCCESS(outcome);
    ck_assert_double_gt(number_in("paging.json", "peak_host_bytes"), 0);
    ck_assert_double_le(number_in("paging.json", "peak_allocated_bytes"), 1024 * MIB);
}

TEST(cuda_core_makes_a_stream_a_pool_and_a_graph)
{
    struct outcome outcome = run(DRY_RUN "--memory 16M --kernels " BUILD_DIR
                                         "/tests/.libs/kernels.so" PAGED "--" JOB("core.py"));

    EXPECT_SUCCESS(outcome);
    ck_assert_str_eq(outcome.out, "0 1 2 3 4 5 6 7 ");
    ck_assert_double_gt(number_in("gpu.json", "cuGraphLaunch"), 0);
    ck_assert_double_ge(number_in("paging.json", "peak_allocated_bytes"), 32 * MIB);
    ck_assert_double_ge(number_in("paging.json", "peak_host_bytes"), 16 * MIB);
}

TEST(a_program_loads_ptx_with_options_and_asks_for_its_occupancy)
{
    struct outcome outcome = run(DRY_RUN "--memory 16M" PAGED "--" JOB("modules.py"));

    EXPECT_SUCCESS(outcome);
    ck_assert_str_eq(outcome.out, "4 blocks of 256 threads\n");
    ck_assert_double_eq(number_in("gpu.json", "cuModuleLoadDataEx"), 1);
    expect_paged_at_twice(16 * MIB);
}
