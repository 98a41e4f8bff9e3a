#include "lib/preload/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define VARIABLE "SPILLWAY_PROBED"

enum { PATIENCE_SECONDS = 60 };

static const char *const names[] = {
    [SPW_USE_VMM] = "vmm", [SPW_USE_MANAGED] = "managed", [SPW_NO_MOVER] = "none"};

static bool spawn(char **argv, int answer_file, pid_t *child)
{
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, answer_file, SPW_PROBE_FILE);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);

    int error = posix_spawn(child, argv[0], &actions, NULL, argv, environ);

    posix_spawn_file_actions_destroy(&actions);
    return error == 0;
}

/* By a pipe, since the program may reap children itself. Silence is a crash or a hang. */
static char collect(pid_t child, int answer_file)
{
    char answer = SPW_PROBE_FAILS;
    int ready;

    while ((ready = poll(&(struct pollfd){answer_file, POLLIN, 0}, 1, PATIENCE_SECONDS * 1000)) <
               0 &&
           errno == EINTR)
        continue;
    if (ready <= 0)
        kill(child, SIGKILL);
    else if (read(answer_file, &answer, 1) != 1)
        answer = SPW_PROBE_FAILS;
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return answer;
}

static char ask(char *prober, const char *mover, int gpu)
{
    char number[16], answer = SPW_PROBE_UNTRIED;
    int ends[2];
    pid_t child;

    snprintf(number, sizeof number, "%d", gpu);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return answer;

    bool started = spawn((char *[]){prober, (char *)mover, number, NULL}, ends[1], &child);

    close(ends[1]);
    if (started)
        answer = collect(child, ends[0]);
    close(ends[0]);
    return answer;
}

enum spw_verdict spw_probe(const char *library, int gpu)
{
    const char *exported = secure_getenv(VARIABLE);
    char prober[PATH_MAX + 32];
    int folder = (int)(basename(library) - library);

    for (enum spw_verdict verdict = 0; exported && verdict < SPW_UNDETERMINED; verdict++) {
        if (strcmp(exported, names[verdict]) == 0)
            return verdict;
    }

    /* In a build tree, the library is one folder further down. */
    snprintf(prober, sizeof prober, "%.*sspillway-probe", folder, library);
    if (access(prober, X_OK) != 0)
        snprintf(prober, sizeof prober, "%.*s../spillway-probe", folder, library);
    for (enum spw_verdict verdict = 0; verdict < SPW_NO_MOVER; verdict++) {
        char answer = ask(prober, names[verdict], gpu);

        if (answer != SPW_PROBE_FAILS)
            return answer == SPW_PROBE_WORKS ? verdict : SPW_UNDETERMINED;
    }
    return SPW_NO_MOVER;
}

void spw_probe_export(enum spw_verdict verdict)
{
    if (verdict != SPW_UNDETERMINED)
        setenv(VARIABLE, names[verdict], 1);
}
