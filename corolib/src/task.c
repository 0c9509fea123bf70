/* One task's life: starting, running, blocking, cancellation and destruction. */
#include "internal.h"

#include <string.h>

static _Thread_local coro_task *current;
static uint64_t last_id;

coro_task *coro_current(void)
{
    return current;
}

coro_task *coro_require_task_(void)
{
    if (!current)
        coro_misuse_(NULL, "only a coroutine in a task can wait, lock or own a scope");
    return current;
}

static bool is_cancelled(const coro_task *task)
{
    return task->cancelled || task->failed_scopes;
}

bool coro_cancelled(void)
{
    return current && is_cancelled(current);
}

/* The outermost frame has ended. */
static coro_step resume_task(void *frame, int status)
{
    return (coro_step){frame, status};
}

static void copy_name(coro_task *task, const char *name)
{
    size_t length = name ? strnlen(name, CORO_NAME_SIZE) : 0;
    if (length == CORO_NAME_SIZE) {
        length--;
        while (length && (name[length] & 0xc0) == 0x80) /* not within a UTF-8 character */
            length--;
    }
    if (length)
        memcpy(task->name, name, length);
}

void coro_task_start_(coro_scope *scope, coro_task *task, coro_header *root, coro_launch_ launch)
{
    LIBRARY_POINT(point, "task", resume_task, CORO_POINT_TASK);
    if (!scope->scheduler)
        coro_misuse_(root, "was spawned in a scope that is not open: see CORO_BEGIN_SCOPE");
    for (coro_link *link = scope->unjoined.first; link; link = link->next)
        if (link == &task->sibling)
            coro_misuse_(root, "was started over a failed task that has not been joined");

    memset(task, 0, sizeof *task);
    task->root = task->leaf = root;
    task->site = launch.site;
    task->id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
    task->allocated_size = launch.allocated_size;
    task->daemon = launch.daemon;
    copy_name(task, launch.name);
    coro_scope_adopt_(scope, task);
    coro_ready(task, 0);
    task->header = (coro_header){&point, &task->header};
}

void coro_ready(coro_task *task, int status)
{
    task->status = status;
    task->state = CORO_TASK_READY;
    list_append(&task->scope->scheduler->ready, &task->queue);
}

void coro_require_lasting(const void *pointer)
{
    coro_task *task = coro_require_task_();
    if ((uintptr_t)pointer >= (uintptr_t)__builtin_frame_address(0) &&
        (uintptr_t)pointer < (uintptr_t)task->scope->scheduler->stack_base)
        coro_misuse_(task->leaf, "waits with a pointer to a plain local: move it into the frame");
}

/* A task that ran on from a queue would corrupt it. */
static void require_unblocked(const coro_task *task, const coro_header *frame)
{
    if (task->reason.kind != CORO_WAIT_NONE)
        coro_misuse_(frame, "is in a task that called a waiting function outside CORO_WAIT");
}

coro_wait coro_block(coro_reason reason)
{
    coro_require_lasting(reason.object);
    coro_require_lasting(reason.data);
    require_unblocked(current, current->leaf);
    current->reason = reason;
    return (coro_wait){CORO_WAITING_};
}

static void end_task(coro_task *task, int status)
{
    coro_collect_(task->root, &task->header);
    coro_clear_(&task->header);
    task->state = CORO_TASK_ENDED;
    task->status = status > 0 ? -ECANCELED : status;
    if (CORO_UNLIKELY_(status > 0)) /* destroyed */
        task->failure = (coro_failure){.error = -ECANCELED};
    coro_scope_child_ended_(task->scope, task);
    if (task->allocated_size)
        coro_release(task, task->allocated_size);
}

static void coro_resume_leaf_(coro_task *task, int status)
{
    coro_task *outer = current;
    current = task;
    task->state = CORO_TASK_RUNNING;
    task->reason = (coro_reason){0};

    coro_step step = coro_trampoline_(task->leaf, status, &task->leaf);
    current = outer;

    if (step.status == CORO_WAITING_) {
        task->state = CORO_TASK_WAITING;
        return;
    }
    require_unblocked(task, step.next);
    if (step.next == &task->header)
        end_task(task, (int)step.status);
    else
        coro_ready(task, 0);
}

/* That wait raises nothing, and the error of the body must be remembered across it. */
static bool is_closing_scope(const coro_task *task)
{
    return task->open_scopes && task->open_scopes->closing;
}

void coro_task_run_(coro_task *task)
{
    /* A task that was served keeps what it got; one that paused, or has yet to start, stops here.
     */
    bool was_waiting = task->leaf->state->kind == CORO_POINT_WAIT;
    int status = !was_waiting && is_cancelled(task) ? -ECANCELED : task->status;
    if (CORO_UNLIKELY_(status) && !is_closing_scope(task))
        coro_raised_at_(task, task->leaf, status);
    coro_resume_leaf_(task, status);
}

void coro_interrupt_(coro_task *task)
{
    if (task->state == CORO_TASK_WAITING && task->reason.withdraw && task->reason.withdraw(task))
        coro_ready(task, -ECANCELED);
}

void coro_cancel(coro_task *task)
{
    if (task->state == CORO_TASK_ENDED || task->cancelled)
        return;
    task->cancelled = true;
    coro_interrupt_(task);
}

static void destroy_childless(coro_task *task)
{
    if (task->state == CORO_TASK_RUNNING)
        coro_misuse_(task->leaf, "is running, so its task cannot be destroyed");
    task->cancelled = true;
    coro_interrupt_(task);
    if (task->state == CORO_TASK_WAITING) {
        if (task->reason.kind != CORO_WAIT_WAKER)
            coro_misuse_(task->leaf, "is in a wait that cannot be withdrawn: cancel its task "
                                     "instead of destroying it");
        if (!coro_waker_detach_(task))
            coro_await_post_(task);
    }
    if (task->state == CORO_TASK_READY) {
        list_remove(&task->scope->scheduler->ready, &task->queue);
        coro_give_back_(task);
    }
    coro_resume_leaf_(task, CORO_DESTROYING_);
}

static coro_task *first_child(const coro_task *task)
{
    for (const coro_scope *scope = task->open_scopes; scope; scope = scope->outer)
        if (scope->children.first)
            return TASK_OF(scope->children.first, sibling);
    return NULL;
}

void coro_task_destroy(coro_task *task)
{
    if (task->state == CORO_TASK_ENDED)
        return;
    for (coro_task *victim = task;;) {
        for (coro_task *child; (child = first_child(victim));)
            victim = child;
        coro_task *parent = victim->parent;
        bool is_last = victim == task;
        destroy_childless(victim);
        if (is_last)
            return;
        victim = parent;
    }
}
