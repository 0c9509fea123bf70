#include "cli/supervisor.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/activity.h"
#include "base/warning.h"
#include "command/command.h"

enum {
    LOOK_INTERVAL_NANOSECONDS = 100 * 1000 * 1000,
    // Of processor time with no sign of progress, so that a busy machine is not taken for a hang.
    STALL_MILLISECONDS = 2500,
};

struct outcome {
    int status; // as from waitpid()
    bool stalled;
};

static void complain(char *message)
{
    struct output messages = output_to_descriptor(STDERR_FILENO);
    print_message(&messages, "coro: ", message);
    output_deinit(&messages);
    free(message);
}

static const char *subject(enum activity_kind kind)
{
    return kind == ACTIVITY_DEBUG_INFO  ? "the debug info in"
           : kind == ACTIVITY_UNWINDING ? "the unwind tables in"
                                        : "the core";
}

// A parser that is refused memory fails just as one does that is given damaged input.
static const char *likely_cause(void)
{
    return memory_limit()
               ? "it may need more memory than ulimit -v or -d allows; if not, it may be damaged"
               : "it may be damaged, so get a new copy";
}

static _Noreturn void become_engine(const struct engine *engine, struct activity_board *board,
                                    pid_t supervisor, const sigset_t *signal_mask)
{
    // A paused target runs on as soon as its tracer is gone, so the engine must not outlive us.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor)
        _exit(EXIT_UNUSABLE);
    // A core of our own could replace the one that is being read.
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigprocmask(SIG_SETMASK, signal_mask, NULL);
    for (size_t i = 0; i < board->ban_count; i++)
        warning_add("%s %s cannot be read, and is left out; %s", subject(board->bans[i].kind),
                    board->bans[i].path, likely_cause());
    // Each thread's own arena would reserve 64 MiB.
    if (memory_limit())
        mallopt(M_ARENA_MAX, 1);
    exit(engine->run(engine->context));
}

static int64_t processor_milliseconds(pid_t child)
{
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(child, &clock) == 0)
        clock_gettime(clock, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static struct outcome watch(pid_t child, const struct activity_board *board,
                            const sigset_t *signals)
{
    struct outcome outcome = {0};
    uint64_t beats = board->beats;
    int64_t last_progress = 0;
    while (waitpid(child, &outcome.status, WNOHANG) == 0) {
        int received =
            sigtimedwait(signals, NULL, &(struct timespec){0, LOOK_INTERVAL_NANOSECONDS});
        if (received > 0 && received != SIGCHLD)
            kill(child, received);
        int64_t now = processor_milliseconds(child);
        if (board->beats != beats || board->waiting || board->current.kind == ACTIVITY_NONE) {
            beats = board->beats;
            last_progress = now;
        } else if (now - last_progress > STALL_MILLISECONDS) {
            outcome.stalled = true;
            kill(child, SIGKILL);
        }
    }
    return outcome;
}

// Ends as the engine did, so that a shell sees Ctrl-C or a closed pipe for what it is.
static void pass_on_request_to_stop(int signal_number, const sigset_t *signal_mask)
{
    if (signal_number != SIGINT && signal_number != SIGTERM && signal_number != SIGHUP &&
        signal_number != SIGPIPE && signal_number != SIGQUIT)
        return;
    signal(signal_number, SIG_DFL);
    sigprocmask(SIG_SETMASK, signal_mask, NULL);
    raise(signal_number);
}

// Whether to try again. If not, it says why.
static bool ban_culprit(struct activity_board *board, struct outcome outcome)
{
    struct activity_note *note = &board->current;
    note->path[sizeof(note->path) - 1] = '\0';
    const char *fate = outcome.stalled ? "made no progress" : strsignal(WTERMSIG(outcome.status));
    if (!outcome.stalled && WTERMSIG(outcome.status) == SIGKILL) {
        complain(must_copy_string("the engine was killed, perhaps for lack of memory; free some "
                                  "and try again"));
    } else if (WTERMSIG(outcome.status) == SIGXFSZ) {
        complain(must_format("%s is larger than ulimit -f allows; raise that limit",
                             note->kind == ACTIVITY_CORE ? "the unpacked core" : "the output"));
    } else if (note->kind == ACTIVITY_NONE && memory_limit()) {
        complain(must_format("the engine failed (%s), perhaps for lack of memory; raise the limit "
                             "with ulimit -v or -d",
                             fate));
    } else if (note->kind == ACTIVITY_NONE) {
        complain(must_format("the engine failed (%s); this is a bug in coroscope, so please report "
                             "it with the command that you ran",
                             fate));
    } else if (note->kind == ACTIVITY_CORE || board->retry_forbidden ||
               board->ban_count >= ACTIVITY_BAN_LIMIT ||
               activity_is_banned(note->kind, note->path)) {
        complain(must_format("the engine failed (%s) while reading %s %s; %s", fate,
                             subject(note->kind), note->path, likely_cause()));
    } else {
        board->bans[board->ban_count++] = *note;
        note->kind = ACTIVITY_NONE;
        board->waiting = 0;
        return true;
    }
    return false;
}

int supervise(const struct engine *engine)
{
    struct activity_board *board =
        mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED)
        out_of_memory();
    activity_use_board(board);

    sigset_t signals, original;
    sigemptyset(&signals);
    static const int watched[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        sigaddset(&signals, watched[i]);
    signal(SIGCHLD, SIG_DFL); // if it is ignored, a child's status is lost
    sigprocmask(SIG_BLOCK, &signals, &original);

    struct outcome outcome;
    do {
        pid_t supervisor = getpid(), child = fork();
        if (child < 0) {
            complain(must_format("cannot start the engine: %s", strerror(errno)));
            break;
        }
        if (child == 0)
            become_engine(engine, board, supervisor, &original);
        outcome = watch(child, board, &signals);
        if (WIFEXITED(outcome.status))
            return WEXITSTATUS(outcome.status);
        pass_on_request_to_stop(WTERMSIG(outcome.status), &original);
    } while (ban_culprit(board, outcome));
    return EXIT_UNUSABLE;
}
