#include "target/process/hold.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/activity.h"
#include "base/map.h"
#include "base/progress.h"
#include "target/process/procfs.h"

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

// How long the other threads are kept waiting for one that does not stop.
#define ASLEEP_PATIENCE (100 * MILLISECOND)
#define RUNNABLE_PATIENCE (10 * SECOND)

enum {
    ROUND_LIMIT = 10000,
    HOLDER_STACK_SIZE = 256 * KIB,
};

struct holder {
    int folder;
    pid_t pid;
    pthread_t thread;
    pid_t thread_id;
    sem_t held, released;
    sigset_t signals_before;
};

static enum grip seize(struct hold *hold, pid_t id)
{
    if (ptrace(PTRACE_SEIZE, id, NULL, NULL) == 0) {
        ptrace(PTRACE_INTERRUPT, id, NULL, NULL);
        return GRIP_ASLEEP;
    }
    int number = errno;
    struct task_status status = procfs_thread_status(hold->holder->folder, id);
    if (number == ESRCH || task_has_ended(&status))
        return GRIP_ENDED;
    // A thread that we hold takes the process's id in execve().
    if (status.tracer == hold->holder->thread_id)
        return GRIP_ASLEEP;
    if (status.tracer)
        hold->other_tracer = status.tracer;
    else
        hold->refusal = number;
    return GRIP_NONE;
}

static bool read_note(struct held_thread *thread, size_t index)
{
    struct iovec room = {thread->notes[index].bytes, THREAD_NOTE_SIZE_LIMIT};
    bool is_read =
        ptrace(PTRACE_GETREGSET, thread->id, (long)architecture.thread_notes[index], &room) == 0;
    thread->notes[index].size = is_read ? room.iov_len : 0;
    return is_read;
}

// Whether there is no more to wait for. Registers can be read only once a thread has stopped.
static bool settle(const struct holder *holder, struct held_thread *thread, uint64_t waited)
{
    if (thread->grip != GRIP_ASLEEP)
        return true;
    if (read_note(thread, 0)) {
        thread->grip = GRIP_STOPPED;
        for (size_t i = 1; i < THREAD_NOTE_LIMIT && architecture.thread_notes[i]; i++)
            read_note(thread, i);
        return true;
    }
    if (waited < MILLISECOND)
        return false;
    struct task_status status = procfs_thread_status(holder->folder, thread->id);
    if (task_has_ended(&status))
        thread->grip = GRIP_ENDED;
    else if (status.tracer != holder->thread_id) // another thread took its id, in execve()
        thread->grip = GRIP_NONE;
    return thread->grip != GRIP_ASLEEP ||
           waited > (status.state == 'D' ? ASLEEP_PATIENCE : RUNNABLE_PATIENCE);
}

static void await_stops(struct hold *hold, size_t first)
{
    uint64_t start = monotonic_nanoseconds();
    for (size_t i = first; i < hold->threads.count;) {
        uint64_t waited = monotonic_nanoseconds() - start;
        if (settle(hold->holder, &hold->threads.items[i], waited))
            i++;
        else
            nanosleep(&(struct timespec){.tv_nsec = min_u64(waited / 8, 10 * MILLISECOND) + 1},
                      NULL);
    }
}

// Threads may start others until they stop, so go on until a whole list shows none that is new.
static void stop_all(struct hold *hold)
{
    const struct holder *holder = hold->holder;
    SCOPED(map_deinit) struct map seen = {0};
    SCOPED(vector_deinit) struct id_vector ids = {0};
    for (int round = 0; round < ROUND_LIMIT && procfs_list_threads(holder->folder, &ids); round++) {
        size_t first = hold->threads.count, seen_before = seen.count;
        bool any_loose = false;
        vector_each (id, &ids) {
            enum grip grip = map_add(&seen, *id) ? seize(hold, *id) : GRIP_ENDED;
            if (grip != GRIP_ENDED)
                vector_push(&hold->threads, (struct held_thread){.id = *id, .grip = grip});
            any_loose |= grip == GRIP_NONE;
            if (hold->refusal)
                return;
        }
        await_stops(hold, first);
        // A list skips threads if others end while it is made, so check its length.
        if (any_loose ||
            (seen.count == seen_before &&
             procfs_thread_status(holder->folder, holder->pid).thread_count <= ids.count))
            return;
    }
}

static void *run_holder(void *argument)
{
    struct hold *hold = argument;
    struct holder *holder = hold->holder;
    holder->thread_id = gettid();
    stop_all(hold);
    sem_post(&holder->held);
    while (sem_wait(&holder->released) != 0)
        continue;
    return NULL;
}

// execve() waits for the other threads to be reaped, by their tracer, while it holds a lock that
// PTRACE_SEIZE needs.
static void reap_ended_threads(const struct holder *holder)
{
    SCOPED(vector_deinit) struct id_vector ids = {0};
    procfs_list_threads(holder->folder, &ids);
    vector_each (id, &ids)
        if (*id != holder->pid && procfs_thread_status(holder->folder, *id).state == 'Z')
            waitpid(*id, NULL, WNOHANG | __WALL);
}

static void await_holder(struct holder *holder)
{
    activity_wait_begin();
    for (;;) {
        uint64_t deadline = monotonic_nanoseconds() + 2 * ASLEEP_PATIENCE;
        struct timespec until = {deadline / SECOND, deadline % SECOND};
        if (sem_clockwait(&holder->held, CLOCK_MONOTONIC, &until) == 0)
            break;
        reap_ended_threads(holder);
    }
    activity_wait_end();
}

void hold_begin(struct hold *hold, int folder, pid_t pid)
{
    struct holder *holder = hold->holder = NEW(struct holder);
    hold->threads.count = 0;
    hold->other_tracer = hold->refusal = 0;
    holder->folder = folder;
    holder->pid = pid;
    sem_init(&holder->held, 0, 0);
    sem_init(&holder->released, 0, 0);

    // Ctrl-Z waits until the process runs again. Threads started meanwhile inherit the mask.
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTSTP);
    sigaddset(&stops, SIGTTIN);
    sigaddset(&stops, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &stops, &holder->signals_before);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, HOLDER_STACK_SIZE);
    if (pthread_create(&holder->thread, &attributes, run_holder, hold) != 0)
        out_of_memory();
    pthread_attr_destroy(&attributes);
    await_holder(holder);
}

void hold_end(struct hold *hold)
{
    struct holder *holder = hold->holder;
    if (!holder)
        return;
    sem_post(&holder->released);
    pthread_join(holder->thread, NULL);
    // The join returns a moment before the kernel has detached everything.
    while (tgkill(getpid(), holder->thread_id, 0) == 0)
        nanosleep(&(struct timespec){.tv_nsec = 1}, NULL);
    pthread_sigmask(SIG_SETMASK, &holder->signals_before, NULL);
    sem_destroy(&holder->held);
    sem_destroy(&holder->released);
    free(holder);
    hold->holder = NULL;
}
