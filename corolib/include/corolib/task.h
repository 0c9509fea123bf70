/* Tasks, the scopes that own them, and the ready queue.
 *
 * A scheduler, its tasks and whatever they wait on belong to one thread at a time. Only
 * coro_wake() may be called from another. */
#ifndef COROLIB_TASK_H
#define COROLIB_TASK_H

#include "frame.h"

#include <pthread.h>

/* What the functions that may block return. It means nothing outside CORO_WAIT. */
typedef struct coro_wait {
    int status;
} coro_wait;

#define CORO_WAITABLE __attribute__((warn_unused_result)) coro_wait

typedef struct coro_scheduler {
    coro_scope scope; /* spawn the first tasks here */
    coro_list ready;
    const char *stack_base; /* plain locals of the running task lie below */
    pthread_mutex_t lock;   /* guards the inbox */
    pthread_cond_t woken;
    coro_list inbox; /* tasks that other threads have woken */
    bool has_mail;   /* atomic: spares taking the lock to see an empty inbox */
    /* Optional: tells an event loop that the inbox has something. Called on the waking thread. */
    void (*notify)(struct coro_scheduler *scheduler);
} coro_scheduler;

void coro_scheduler_init(coro_scheduler *scheduler);
/* Destroys the tasks that are left. */
void coro_scheduler_deinit(coro_scheduler *scheduler);

/* Runs until every task has ended, sleeping while none is ready. Returns 0, or the error with
 * which the scheduler's scope failed. The scheduler can then be used again. */
int coro_run(coro_scheduler *scheduler);
/* Runs until no task is ready. */
void coro_run_until_idle(coro_scheduler *scheduler);
/* Gives one turn to each task that is ready now. True if any is ready afterwards. */
bool coro_run_ready(coro_scheduler *scheduler);
/* The two ends of coro_run(), for an event loop. The first tells whether every task has ended,
 * and cancels the daemons if only they are left. The second then gives the outcome. */
bool coro_scheduler_done(coro_scheduler *scheduler);
int coro_scheduler_take_error(coro_scheduler *scheduler);

/* The running task, or NULL. */
coro_task *coro_current(void);

/* Makes the task's present and later waits fail with -ECANCELED. Harmless once it has ended. */
void coro_cancel(coro_task *task);
/* True if the running task has been cancelled, or is inside a scope that has failed. */
bool coro_cancelled(void);
/* Ends a task that is not running, at once: its descendants first, each frame running its
 * CORO_FINALLY. A waker that it waits on must not be woken later. */
void coro_task_destroy(coro_task *task);

/* Cancels the scope's children and the body of its coroutine, which then fails with `error`. */
void coro_scope_fail(coro_scope *scope, int error);

/* Something outside the tasks, such as a timer, that may interrupt a scope while it is open. */
typedef struct coro_guard {
    void (*release)(struct coro_guard *guard); /* called once, when the scope ends */
    struct coro_guard *next;
} coro_guard;

void coro_scope_add_guard(coro_scope *scope, coro_guard *guard);
/* Like coro_scope_fail(), but a body that has no children and completes anyway keeps its result. */
void coro_scope_interrupt(coro_scope *scope, int error);

/* Waits for a task from CORO_START to end, and raises its error. */
CORO_WAITABLE coro_join(coro_task *task);
/* Waits for every child of the running task's scope. The first to fail has the rest cancelled,
 * and its error is raised once they have ended. */
CORO_WAITABLE coro_all_of(coro_scope *scope);
/* Waits for the first child to end, cancels the rest, waits for them, and raises the winner's
 * error. `winner`, if given, receives it, or NULL for one from CORO_SPAWN. */
CORO_WAITABLE coro_first_of(coro_scope *scope, coro_task **winner);

/* For new kinds of wait. A waiting function first returns coro_done(-ECANCELED) if
 * coro_cancelled(); then coro_done() if it need not block; else it keeps coro_current() for a later
 * coro_ready(), and returns coro_block(), with CORO_WAIT_OTHER if no other kind fits. */
CORO_INLINE_ coro_wait coro_done(int status)
{
    return (coro_wait){status};
}
CORO_WAITABLE coro_block(coro_reason reason);
void coro_ready(coro_task *task, int status);
/* Aborts if this points to a plain local of the running body. coro_block() checks its own. */
void coro_require_lasting(const void *pointer);

typedef struct coro_launch_ {
    const char *name;
    const coro_site *site;
    uint32_t allocated_size;
    bool daemon;
} coro_launch_;

void coro_task_start_(coro_scope *scope, coro_task *task, coro_header *root, coro_launch_ launch);
void coro_scope_open_(coro_scope *scope, const coro_header *frame);
int coro_scope_close_(coro_scope *scope, int status);

#endif
