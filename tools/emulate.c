/* spillway emulate: puts the emulator first on the library path, and becomes its supervisor. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/status/size.h"
#include "tools/cli.h"

#define VARIABLE(name) "SPILLWAY_EMULATOR_" name

static spw_status add_kernels(const struct cli_flag *flag, const char *text)
{
    char path[PATH_MAX];

    (void)flag;
    if (!realpath(text, path))
        return SPW_FAIL(SPW_ERR_FILE, "%s: %s", text, strerror(errno));
    return cli_prepend(VARIABLE("KERNELS"), path);
}

static void export_number(const char *variable, uint64_t number)
{
    char text[24];

    snprintf(text, sizeof text, "%" PRIu64, number);
    setenv(variable, text, 1);
}

static void export_text(const char *variable, const char *text)
{
    if (text)
        setenv(variable, text, 1);
    else
        unsetenv(variable);
}

/* Returns only if it fails. There is room for one word before the command. */
static spw_status become_supervisor(char **command)
{
    char supervisor[PATH_MAX], driver[PATH_MAX];

    SPW_TRY(cli_find_companion("emulator/supervisor", "../lib/spillway/emulator/supervisor",
                               supervisor));
    SPW_TRY(cli_find_companion("emulator/.libs/libcuda.so.1",
                               "../lib/spillway/emulator/libcuda.so.1", driver));
    *strrchr(driver, '/') = '\0';
    SPW_TRY(cli_prepend("LD_LIBRARY_PATH", driver));
    command[-1] = supervisor;
    execv(supervisor, command - 1);
    command[-1] = NULL;
    return SPW_FAIL(SPW_ERR_FILE, "cannot run %s: %s", supervisor, strerror(errno));
}

int emulate_main(char **argv)
{
    uint64_t memory = 0, devices = 1, granularity = 2 << 20, seed = 0;
    const char *stats = NULL, *failures = NULL;
    const struct cli_flag flags[] = {
        {"memory", "SIZE", "memory of each GPU", cli_size, &memory, 1, 0x1p44},
        {"devices", "N", "how many GPUs (1)", cli_count, &devices, 1, 16},
        {"granularity", "SIZE", "the unit of mapping, a power of two (2M)", cli_size, &granularity,
         getpagesize(), 0x1p30},
        {"kernels", "FILE.so", "host builds of more kernels; may be repeated", add_kernels, NULL, 0,
         0},
        {"seed", "N", "chooses the order in which work runs (0)", cli_count, &seed, 0, 0x1p64},
        {"fail", "CALL:N[+][:CODE],...", "fail the Nth call, or with + all from it on", cli_text,
         &failures, 0, 0},
        {"stats", "FILE", "write the emulator's own counts as JSON", cli_text, &stats, 0, 0},
        {0},
    };
    const struct cli_syntax syntax = {
        .usage = "emulate --memory SIZE [FLAGS] -- COMMAND...",
        .summary =
            "Runs a command, and all that it starts, on emulated GPUs. A broken rule of the\n"
            "driver fails the command.",
        .flags = flags,
        .wraps_command = true,
    };

    unsetenv(VARIABLE("KERNELS"));

    char **command = cli_parse(argv, &syntax);

    if (memory == 0 || !*command)
        return cli_fail(CLI_BAD_USAGE, "emulate needs %s: spillway %s",
                        memory ? "a command" : "--memory", syntax.usage);
    if (granularity & (granularity - 1))
        return cli_fail(CLI_BAD_USAGE, "--granularity: %s is not a power of two",
                        SPW_SIZE(granularity));
    export_number(VARIABLE("MEMORY"), memory);
    export_number(VARIABLE("DEVICES"), devices);
    export_number(VARIABLE("GRANULARITY"), granularity);
    export_number(VARIABLE("SEED"), seed);
    export_text(VARIABLE("FAIL"), failures);
    export_text(VARIABLE("STATS"), stats);
    become_supervisor(command);
    return cli_fail(CLI_FAILED, "%s", spw_last_error());
}
