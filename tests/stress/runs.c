/* These tests run the model test and the fault sweeps, at full length if FULL_STRESS is set. */
#include <unistd.h>

#include "tests/support/command.h"

static const char *const routes[] = {"api", "preload"};

/*
 * With chunks of several granules and little room on the host, chunks are trimmed and grow again.
 */
#define WIDE_CHUNKS "GRANULES=4 HOST_CHUNKS=6"

#define DIRECT "SPILLWAY_DIRECT_POINTERS=1"
#define SYSTEM "SPILLWAY_MOVER=system SPILLWAY_EMULATOR_PAGEABLE_ACCESS=1"

/* The client runs without `spillway emulate`, so each process that it forks has its own GPU. */
static unsigned long stress(int route, const char *settings, const char *kind, int seed, int amount)
{
    long page = sysconf(_SC_PAGESIZE);
    struct outcome outcome = run(
        "export SPILLWAY_EMULATOR_GRANULARITY=%ld "
        "SPILLWAY_EMULATOR_SEED=%d "
        "SPILLWAY_EMULATOR_KERNELS=" BUILD_DIR
        "/tests/.libs/kernels.so SPILLWAY_MOVER=vmm SPILLWAY_QUIET=1 "
        "SPILLWAY_DEADLINE=60000 SPILLWAY_ALONE=1 LD_LIBRARY_PATH=" BUILD_DIR "/emulator/.libs %s\n"
        "SPILLWAY_EMULATOR_MEMORY=$((${GRANULES:-1} * %ld)) LD_PRELOAD=%s " BUILD_DIR
        "/tests/stress-client %s %s %d %d",
        page, seed, settings, 32 * page, route ? BUILD_DIR "/.libs/libspillway-preload.so" : "",
        routes[route], kind, seed, amount);

    ck_assert_msg(outcome.status == 0, "%.1500s%.1500s", outcome.out, outcome.err);
    printf("%s, %s %s: %s", routes[route], kind, settings, outcome.out);
    return strtoul(outcome.out, NULL, 10);
}

static int length(int usual, int full)
{
    return getenv("FULL_STRESS") ? full : usual;
}

TEST_EACH(random_operations_give_what_plain_arrays_give, 2 * 6 + 2)
{
    static const char *const settings[] = {"SPILLWAY_POLICY=auto", "SPILLWAY_POLICY=fifo",
                                           "SPILLWAY_POLICY=lru",  "SPILLWAY_POLICY=lfu",
                                           "SPILLWAY_POLICY=arc",  "SPILLWAY_MOVER=managed"};
    static const char *const preloads[] = {DIRECT, "SPILLWAY_ALWAYS_COPY=1"};
    int operations = length(5000, 100000), past = _i - 2 * COUNT(settings);

    ck_assert_uint_eq(past < 0 ? stress(_i % 2, settings[_i / 2], "model", _i, operations)
                               : stress(1, preloads[past], "model", _i, operations),
                      operations);
}

TEST_EACH(any_call_may_fail_once_or_persistently, 2 * 2)
{
    unsigned long points = stress(_i % 2, _i / 2 ? "SPILLWAY_MOVER=managed" : "SPILLWAY_POLICY=lru",
                                  "calls", _i, length(37, 1));

    ck_assert_uint_ge(points, length(50, _i / 2 ? 1000 : 2000));
}

TEST_EACH(the_system_mover_gives_what_plain_arrays_give, 2)
{
    int operations = length(5000, 100000);

    ck_assert_uint_eq(stress(_i, SYSTEM, "model", _i, operations), operations);
    ck_assert_uint_eq(stress(_i, SYSTEM " GRANULES=4", "model", _i, operations / 5),
                      operations / 5);
}

TEST_EACH(any_call_may_fail_under_the_system_mover, 2)
{
    ck_assert_uint_ge(stress(_i, SYSTEM, "calls", _i, length(53, 1)), length(50, 1000));
    ck_assert_uint_ge(stress(_i, SYSTEM, "rival", _i, length(37, 1)), length(8, 60));
}

TEST(any_call_may_fail_with_direct_pointers)
{
    ck_assert_uint_ge(stress(1, DIRECT " SPILLWAY_POLICY=lru", "calls", 5, length(53, 1)),
                      length(50, 2000));
}

TEST_EACH(a_rival_the_host_limit_or_a_full_disk_loses_nothing, 2 * 3)
{
    static const char *const kinds[] = {"rival", "host", "disk"};

    ck_assert_uint_ge(stress(_i % 2, "", kinds[_i / 2], _i, length(11, 1)), length(8, 60));
}

/* The log shows that even the run that is swept has each kind of event. */
TEST(holes_trims_growth_and_exports_lose_nothing)
{
    int operations = length(2500, 100000);
    const char *swept = length(false, true) ? WIDE_CHUNKS : WIDE_CHUNKS " ONLY_CALL=cuMemMap";

    stress(1, WIDE_CHUNKS " SPILLWAY_LOG=debug; exec 2>log", "model", 4, 120);

    struct outcome found =
        run("for event in 'in its holes' 'are empty' 'is real now' 'are exported'; do "
            "grep -q \"$event\" log || { echo $event >&2; exit 1; }; done");

    EXPECT_SUCCESS(found);
    ck_assert_uint_eq(stress(1, WIDE_CHUNKS, "model", 1, operations), operations);
    ck_assert_uint_eq(stress(1, WIDE_CHUNKS " " DIRECT, "model", 2, operations), operations);
    ck_assert_uint_ge(stress(1, swept, "calls", 4, length(7, 1)), length(20, 1000));
}

/* The API's route breaks no lease, so the check must let it through, even when calls fail. */
TEST(checked_leases_give_what_plain_arrays_give)
{
    int operations = length(2500, 100000);

    ck_assert_uint_eq(stress(0, "SPILLWAY_CHECK_LEASES=1", "model", 1, operations), operations);
    ck_assert_uint_eq(stress(1, "SPILLWAY_CHECK_LEASES=1 " DIRECT, "model", 2, operations),
                      operations);
    ck_assert_uint_ge(stress(0, "SPILLWAY_CHECK_LEASES=1", "calls", 3, length(97, 1)),
                      length(20, 1000));
}

/* A copy has two ways to end its own lease, and the check must not make them share one call. */
TEST_EACH(a_checked_copy_ends_its_lease_though_one_kind_of_wait_keeps_failing, 2)
{
    const char *settings = _i ? "SPILLWAY_CHECK_LEASES=1 ONLY_CALL=cuEventSynchronize"
                              : "SPILLWAY_CHECK_LEASES=1 ONLY_CALL=cuStreamSynchronize";

    ck_assert_uint_ge(stress(0, settings, "calls", 3, 3), 20);
}
