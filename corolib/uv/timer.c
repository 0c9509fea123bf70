/* Sleeping and timeouts. A handle outlives its wait until libuv has closed it, so it is allocated.
 */
#include "adapter.h"

struct timer {
    uv_timer_t handle;
    coro_guard guard;
};

static void free_timer(uv_handle_t *handle)
{
    coro_release(OWNER_OF(handle, struct timer, handle), sizeof(struct timer));
}

static void close_timer(struct timer *timer)
{
    uv_close((uv_handle_t *)&timer->handle, free_timer);
}

static struct timer *start_timer(uv_loop_t *loop, uint64_t milliseconds, uv_timer_cb expire,
                                 void *data)
{
    struct timer *timer = CORO_ALLOCATE_(struct timer);
    if (!timer)
        return NULL;
    uv_timer_init(loop, &timer->handle);
    timer->handle.data = data;
    uv_update_time(loop);
    uv_timer_start(&timer->handle, expire, milliseconds, 0);
    return timer;
}

/* By the wall clock, which still means something to whoever reads a core. */
static int64_t deadline_after(uint64_t milliseconds)
{
    uv_timeval64_t now = {0};
    uv_gettimeofday(&now);
    int64_t deadline;
    bool is_never =
        __builtin_add_overflow(now.tv_sec * 1000 + now.tv_usec / 1000, milliseconds, &deadline);
    return is_never ? INT64_MAX : deadline;
}

static void end_sleep(uv_timer_t *handle)
{
    coro_ready(handle->data, 0);
    close_timer(OWNER_OF(handle, struct timer, handle));
}

static bool withdraw_sleep(coro_task *task)
{
    close_timer(task->reason.object);
    return true;
}

coro_wait coro_sleep(uint64_t milliseconds)
{
    if (coro_cancelled())
        return coro_done(-ECANCELED);
    struct timer *timer =
        start_timer(coro_uv_current_loop_(), milliseconds, end_sleep, coro_current());
    if (!timer)
        return coro_done(-ENOMEM);
    return coro_block((coro_reason){CORO_WAIT_TIMER, timer, deadline_after(milliseconds),
                                    .withdraw = withdraw_sleep});
}

static void time_out(uv_timer_t *handle)
{
    coro_scope_interrupt(handle->data, -ETIMEDOUT);
}

static void release_timeout(coro_guard *guard)
{
    close_timer(OWNER_OF(guard, struct timer, guard));
}

int coro_timeout(coro_scope *scope, uint64_t milliseconds)
{
    struct timer *timer =
        start_timer(coro_uv_loop_(scope->scheduler), milliseconds, time_out, scope);
    if (!timer)
        return -ENOMEM;
    timer->guard.release = release_timeout;
    coro_scope_add_guard(scope, &timer->guard);
    int64_t deadline = deadline_after(milliseconds);
    if (!scope->deadline || deadline < scope->deadline)
        scope->deadline = deadline;
    return 0;
}
