/* Wakers. One atomic word decides whether the wait or the wake came first. */
#include "internal.h"

static bool replace_waiter(coro_waker *waker, void *expected, void *waiter)
{
    return __atomic_compare_exchange_n(&waker->waiter, &expected, waiter, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_ACQUIRE);
}

bool coro_waker_detach_(coro_task *task)
{
    return replace_waiter(task->reason.object, task, NULL);
}

void coro_waker_reset_(coro_task *task)
{
    __atomic_store_n(&((coro_waker *)task->reason.object)->waiter, NULL, __ATOMIC_RELEASE);
}

static bool withdraw(coro_task *task)
{
    coro_waker *waker = task->reason.object;
    return waker->withdraw && __atomic_load_n(&waker->waiter, __ATOMIC_ACQUIRE) == task &&
           waker->withdraw(waker) && coro_waker_detach_(task);
}

coro_wait coro_woken(coro_waker *waker)
{
    coro_task *task = coro_require_task_();
    coro_wait blocked = coro_block((coro_reason){CORO_WAIT_WAKER, waker, .withdraw = withdraw});
    int status = -ECANCELED;
    if (replace_waiter(waker, NULL, task)) {
        /* What wakes it has been started already, so cancellation has to go through withdraw(). */
        if (!coro_cancelled() || !withdraw(task))
            return blocked;
    } else if (replace_waiter(waker, waker, NULL)) {
        status = waker->error;
    } else {
        coro_misuse_(task->leaf, "waits on a waker that another task waits on");
    }
    task->reason = (coro_reason){0};
    return coro_done(status);
}

void coro_wake(coro_waker *waker, void *value, int error)
{
    if (error > 0)
        coro_misuse_(NULL, "coro_wake takes 0 or a negative error");
    waker->value = value;
    waker->error = error;
    coro_task *task = __atomic_exchange_n(&waker->waiter, waker, __ATOMIC_ACQ_REL);
    if (!task)
        return;
    if ((void *)task == waker)
        coro_misuse_(NULL, "a waker was woken twice for one wait");

    coro_task *running = coro_current();
    if (running && running != task && running->scope->scheduler == task->scope->scheduler) {
        coro_waker_reset_(task);
        coro_ready(task, error);
    } else {
        coro_post_(task, error);
    }
}
