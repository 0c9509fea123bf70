// Two transfers lock the same two accounts in opposite orders, and the process hangs for good.
// Try `coro doctor -p PID`.
#include <corolib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

struct account {
    coro_mutex lock;
    long balance;
};

static struct account checking = {.lock.name = "checking", .balance = 500};
static struct account savings = {.lock.name = "savings", .balance = 2000};

static CORO_DECLARE(void, transfer, (struct account * from, struct account *to, long amount));

CORO_BEGIN(transfer, await_source, await_audit, await_destination)
{
    CORO_WAIT(await_source, coro_lock(&self->from->lock));
    CORO_PAUSE(await_audit);
    CORO_WAIT(await_destination, coro_lock(&self->to->lock));
    self->from->balance -= self->amount;
    self->to->balance += self->amount;
}
CORO_FINALLY
{
    coro_unlock_if_held(&self->to->lock);
    coro_unlock_if_held(&self->from->lock);
}
CORO_END;

int main(void)
{
    // Where Yama restricts ptrace, this lets the same user's debugger attach.
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);

    coro_scheduler scheduler;
    coro_scheduler_init(&scheduler);
    if (CORO_SPAWN(&scheduler.scope, "deposit", transfer, &checking, &savings, 100) < 0 ||
        CORO_SPAWN(&scheduler.scope, "withdrawal", transfer, &savings, &checking, 250) < 0)
        return EXIT_FAILURE;

    coro_run_until_idle(&scheduler);
    printf("ready: process %d is deadlocked\n", (int)getpid());
    fflush(stdout);
    return coro_run(&scheduler) ? EXIT_FAILURE : EXIT_SUCCESS;
}
