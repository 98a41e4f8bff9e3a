#include "tests/support/command.h"

#define DOCTOR(flags) "spillway emulate --memory 64M --stats s.json " flags " spillway doctor "

/* The emulator gives the worse answer wherever CUDA promises none. */
static const char *const findings[] = {
    "\"host-frames-on-a-node\": {\"result\": \"works\"",
    "\"host-frames-anywhere\": {\"result\": \"works\"",
    "\"unified-memory\": {\"result\": \"works\"",
    "\"copy-within-the-host\": {\"result\": \"works\"",
    "\"mixed-copy-as-source\": {\"result\": \"fails\", \"detail\": \"cuMemcpyAsync",
    "\"mixed-copy-pageable\": {\"result\": \"fails\", \"detail\": \"cuMemcpyAsync",
    "\"graph-after-remap\": {\"result\": \"works\"",
    "\"atomics-after-remap\": {\"result\": \"works\"",
    "\"tma-after-remap\": {\"result\": \"skipped\"",
    "\"remap-during-relaxed-capture\": {\"result\": \"works\"",
    "\"remap-during-capture\": {\"result\": \"fails\", \"detail\": \"cuMemCreate",
    "\"one-grant-for-host-frames\": {\"result\": \"works\"",
    "\"mixed-copy\": {\"result\": \"fails\", \"detail\": \"cuMemcpyAsync",
    "\"mixed-copy-2d\": {\"result\": \"fails\", \"detail\": \"cuMemcpy2DAsync",
    "\"mixed-copy-captured\": {\"result\": \"fails\", \"detail\": \"cuGraphLaunch",
    "\"mixed-memset\": {\"result\": \"fails\", \"detail\": \"cuMemsetD32Async",
    "\"mixed-memset-2d\": {\"result\": \"fails\", \"detail\": \"cuMemsetD2D32Async",
    "\"mixed-memset-captured\": {\"result\": \"fails\", \"detail\": \"cuGraphLaunch",
    "\"access-after-reset\": {\"result\": \"fails\"",
    "\"mover\": \"vmm\"",
};

TEST(doctor_finds_what_the_emulator_assumes)
{
    struct outcome outcome = run(DOCTOR("") "--json");

    EXPECT_SUCCESS(outcome);
    for (int i = 0; i < COUNT(findings); i++)
        EXPECT_IN(outcome.out, findings[i]);
    ck_assert_double_eq(json_number(outcome.out, "budget_bytes"), 56 * MIB);

    /* Modelled, for the 10 MiB pieces that fit. */
    ck_assert_double_eq_tol(json_number(strstr(outcome.out, "copy-to-host"), "value"), 25, 0.5);
    ck_assert_double_eq_tol(json_number(strstr(outcome.out, "remap-to-host"), "value"),
                            37 + 6 + 98 + 8.8 * 10, 2);
    ck_assert_double_eq(json_number(run("cat s.json").out, "violations"), 0);
}

TEST(doctor_turns_to_the_managed_mover_and_then_to_none)
{
    struct outcome outcome = run(DOCTOR("--fail cuMemAddressReserve:1+:801"));

    EXPECT_SUCCESS(outcome);
    EXPECT_IN(outcome.out, "managed, since host frames do not work");

    outcome = run(DOCTOR("--fail cuGraphLaunch:1+:700,cuMemAllocManaged:1+:801"));
    ck_assert_int_eq(outcome.status, 1);
    EXPECT_IN(outcome.out, "none, since graph-after-remap does not work");
}

TEST(doctor_draws_no_conclusion_from_checks_that_could_not_be_tried)
{
    struct outcome outcome = run(DOCTOR("--fail cuModuleLoadData:1+:209"));

    ck_assert_int_eq(outcome.status, 1);
    EXPECT_IN(outcome.out, "undetermined, since host-frames-on-a-node could not be tried");
}

TEST(doctor_outlives_a_check_that_crashes)
{
    write_text("crash.c", "#include <stdlib.h>\n#include <string.h>\n"
                          "__attribute__((constructor)) void crash(void) {\n"
                          "    const char *check = getenv(\"SPILLWAY_CHECK\");\n"
                          "    if (check && strstr(check, \"on-a-node\")) abort();\n}\n");

    struct outcome outcome =
        run("cc -shared -fPIC crash.c -o crash.so && " DOCTOR("env LD_PRELOAD=./crash.so"));

    EXPECT_SUCCESS(outcome);
    EXPECT_IN(outcome.out, "crashes: Abort");
    EXPECT_IN(outcome.out, "managed, since host-frames-on-a-node does not work");
}
