/* The spillway command. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "tools/cli.h"

static const struct command {
    const char *name, *summary;
    int (*main)(char **argv);
} commands[] = {
    {"run", "run an unmodified CUDA program with more memory than the GPU has", run_main},
    {"train", "train trees or a GNN on data that may be larger than the GPU", train_main},
    {"predict", "apply a saved tree model to a table", predict_main},
    {"generate", "write a table or a graph of any size", generate_main},
    {"bench", "compare policies and baselines on several loads", bench_main},
    {"replay", "compare policies and budgets on a recorded run", replay_main},
    {"top", "show what each process holds of each GPU", top_main},
    {"doctor", "check what this driver and GPU can do", doctor_main},
    {"emulate", "run a command on emulated GPUs", emulate_main},
    {0},
};

static void print_help(FILE *file)
{
    fprintf(file, "usage: spillway COMMAND [--help | ARGUMENTS...]\n\n");
    for (const struct command *command = commands; command->name; command++)
        fprintf(file, "  %-9s %s\n", command->name, command->summary);
}

static int dispatch(char **argv)
{
    if (!argv[0]) {
        print_help(stderr);
        return CLI_BAD_USAGE;
    }
    for (const struct command *command = commands; command->name; command++) {
        if (strcmp(argv[0], command->name) == 0)
            return command->main(argv);
    }
    if (strcmp(argv[0], "--version") == 0)
        puts("spillway " PACKAGE_VERSION);
    else if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0 ||
             strcmp(argv[0], "help") == 0)
        print_help(stdout);
    else
        return cli_fail(CLI_BAD_USAGE, "unknown command '%s'; see spillway --help", argv[0]);
    return CLI_DONE;
}

int main(int argc, char **argv)
{
    int status = dispatch(argv + (argc > 0));

    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_fail(CLI_FAILED, "cannot write the output: %s", strerror(errno));
    return status;
}
