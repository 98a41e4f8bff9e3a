#include "emulator/worker.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

#include "emulator/grid.h"
#include "emulator/memory.h"
#include "emulator/queue.h"
#include "emulator/race.h"

enum {
    PATIENCE_NANOSECONDS = 50000000,
    SECOND = 1000000000
};

struct worker {
    sem_t started, ended;
    struct emu_work *work;
    atomic_flag parted; /* set by the first to leave: the worker ending, or the starter giving up */
    struct worker *next_idle;
};

static struct worker *idle;
static unsigned in_background;

void emu_thread_start(void *(*function)(void *), void *argument)
{
    sigset_t blocked, before;
    pthread_t thread;

    sigfillset(&blocked);
    for (const int *signal = emu_fault_signals; *signal; signal++)
        sigdelset(&blocked, *signal);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    if (pthread_create(&thread, NULL, function, argument) != 0)
        emu_die("cannot start a thread");
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void report_outcome(const struct emu_work *work)
{
    if (work->outcome == EMU_RAN)
        return;

    const char *kernel = work->launch.kernel->name;

    if (work->outcome == EMU_FAULTED) {
        const char *race = emu_race_explain(work, work->fault_address);

        emu_report("kernel %s touches %p, %s", kernel, (void *)work->fault_address,
                   race ? race : emu_memory_explain(work->fault_address, work->device));
    } else {
        emu_report("kernel %s %s", kernel,
                   work->outcome == EMU_TRAPPED
                       ? "traps"
                       : "waits at a barrier that some threads never reach");
    }
    emu_sticky_error =
        work->outcome == EMU_FAULTED ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_ERROR_LAUNCH_FAILED;
}

static void rest(struct worker *worker)
{
    report_outcome(worker->work);
    worker->next_idle = idle;
    idle = worker;
}

static void execute(struct emu_work *work)
{
    emu_memory_act_as_gpu(work->kind == EMU_KERNEL);
    if (work->kind == EMU_KERNEL) {
        emu_grid_run(work);
    } else {
        emu_in_host_function = true;
        work->function(work->argument);
        emu_in_host_function = false;
    }
}

static void *serve(void *argument)
{
    struct worker *worker = argument;

    for (;;) {
        while (sem_wait(&worker->started) != 0)
            continue;
        execute(worker->work);
        if (!atomic_flag_test_and_set(&worker->parted)) {
            sem_post(&worker->ended);
            continue;
        }
        pthread_mutex_lock(&emu_lock);
        in_background--;
        rest(worker);
        emu_queue_complete(worker->work);
        pthread_mutex_unlock(&emu_lock);
    }
    return NULL;
}

static struct worker *hire(void)
{
    struct worker *worker = idle;

    if (worker) {
        idle = worker->next_idle;
        return worker;
    }
    worker = emu_allocate(sizeof *worker);
    sem_init(&worker->started, 0, 0);
    sem_init(&worker->ended, 0, 0);
    emu_thread_start(serve, worker);
    return worker;
}

static bool ends_soon(struct worker *worker)
{
    struct timespec limit;
    int result;

    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_nsec += PATIENCE_NANOSECONDS;
    limit.tv_sec += limit.tv_nsec / SECOND;
    limit.tv_nsec %= SECOND;
    while ((result = sem_timedwait(&worker->ended, &limit)) != 0 && errno == EINTR)
        continue;
    if (result != 0 && !atomic_flag_test_and_set(&worker->parted))
        return false;
    while (result != 0)
        result = sem_wait(&worker->ended);
    return true;
}

bool emu_worker_run(struct emu_work *work)
{
    struct worker *worker = hire();

    /* Protections hold for the whole process, so they would trip a kernel in the background. */
    if (work->kind == EMU_KERNEL && in_background == 0) {
        emu_memory_restrict_to(work->device);
        emu_race_guard(work);
    }
    worker->work = work;
    atomic_flag_clear(&worker->parted);
    sem_post(&worker->started);

    bool ended = ends_soon(worker);

    emu_memory_lift_restrictions();
    if (ended)
        rest(worker);
    else
        in_background++;
    return ended;
}
