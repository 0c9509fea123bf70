/* The ready queue, and the inbox through which other threads reach it. */
#include "internal.h"

void coro_scheduler_init(coro_scheduler *scheduler)
{
    *scheduler = (coro_scheduler){.scope.scheduler = scheduler};
    pthread_mutex_init(&scheduler->lock, NULL);
    pthread_cond_init(&scheduler->woken, NULL);
}

void coro_scheduler_deinit(coro_scheduler *scheduler)
{
    coro_scope_destroy_children_(&scheduler->scope);
    coro_scope_finish_(&scheduler->scope, 0, &(coro_failure){0});
    pthread_cond_destroy(&scheduler->woken);
    pthread_mutex_destroy(&scheduler->lock);
}

/* All under the lock: once the task can be seen, it may end and the scheduler may go. */
void coro_post_(coro_task *task, int status)
{
    coro_scheduler *scheduler = task->scope->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    task->status = status;
    list_append(&scheduler->inbox, &task->queue);
    __atomic_store_n(&scheduler->has_mail, true, __ATOMIC_SEQ_CST);
    pthread_cond_signal(&scheduler->woken);
    if (scheduler->notify)
        scheduler->notify(scheduler);
    pthread_mutex_unlock(&scheduler->lock);
}

static void empty_inbox(coro_scheduler *scheduler, bool wait_for_some)
{
    pthread_mutex_lock(&scheduler->lock);
    while (wait_for_some && !scheduler->inbox.first)
        pthread_cond_wait(&scheduler->woken, &scheduler->lock);
    __atomic_store_n(&scheduler->has_mail, false, __ATOMIC_RELAXED);
    for (coro_task *task; (task = queue_pop(&scheduler->inbox));) {
        coro_waker_reset_(task);
        coro_ready(task, task->status);
    }
    pthread_mutex_unlock(&scheduler->lock);
}

void coro_await_post_(coro_task *task)
{
    while (task->state == CORO_TASK_WAITING)
        empty_inbox(task->scope->scheduler, true);
}

/* Not inlined, so that the locals of its caller lie above the stack base. */
__attribute__((noinline)) static void coro_run_round_(coro_scheduler *scheduler)
{
    size_t turns = 0;
    for (const coro_link *link = scheduler->ready.first; link; link = link->next)
        turns++;
    scheduler->stack_base = __builtin_frame_address(0);
    for (coro_task *task; turns-- && (task = queue_pop(&scheduler->ready));)
        coro_task_run_(task);
    scheduler->stack_base = NULL;
}

bool coro_run_ready(coro_scheduler *scheduler)
{
    if (scheduler->stack_base)
        coro_misuse_(NULL, "a task ran its own scheduler");
    if (__atomic_load_n(&scheduler->has_mail, __ATOMIC_SEQ_CST))
        empty_inbox(scheduler, false);
    coro_run_round_(scheduler);
    return scheduler->ready.first;
}

void coro_run_until_idle(coro_scheduler *scheduler)
{
    while (coro_run_ready(scheduler))
        continue;
}

int coro_run(coro_scheduler *scheduler)
{
    while (!coro_scheduler_done(scheduler)) {
        if (!scheduler->ready.first)
            empty_inbox(scheduler, true);
        coro_run_ready(scheduler);
    }
    return coro_scheduler_take_error(scheduler);
}

bool coro_scheduler_done(coro_scheduler *scheduler)
{
    coro_scope_dismiss_daemons_(&scheduler->scope);
    return !scheduler->scope.children.first;
}

int coro_scheduler_take_error(coro_scheduler *scheduler)
{
    coro_failure failure = {0};
    int error = coro_scope_finish_(&scheduler->scope, 0, &failure);
    coro_scheduler_ended_(&failure);
    scheduler->scope.scheduler = scheduler;
    return error;
}
