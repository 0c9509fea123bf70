/* Runs a scheduler from libuv's loop: ready tasks get a turn before each poll. */
#include "adapter.h"

#include <signal.h>

static void notify(coro_scheduler *scheduler)
{
    uv_async_send(&OWNER_OF(scheduler, coro_uv, scheduler)->wake_up);
}

uv_loop_t *coro_uv_loop_(coro_scheduler *scheduler)
{
    if (!scheduler || scheduler->notify != notify)
        coro_misuse_(NULL, "timers and streams need a task, or an open scope, of a coro_uv");
    return OWNER_OF(scheduler, coro_uv, scheduler)->wake_up.loop;
}

uv_loop_t *coro_uv_current_loop_(void)
{
    coro_task *task = coro_current();
    return coro_uv_loop_(task ? task->scope->scheduler : NULL);
}

/* An active idle handle keeps the poll from blocking. */
static void on_idle(uv_idle_t *handle)
{
    (void)handle;
}

static void on_prepare(uv_prepare_t *handle)
{
    coro_uv *uv = OWNER_OF(handle, coro_uv, before_poll);
    coro_run_ready(&uv->scheduler);
    bool is_done = coro_scheduler_done(&uv->scheduler);
    if (uv->scheduler.ready.first)
        uv_idle_start(&uv->keep_busy, on_idle);
    else
        uv_idle_stop(&uv->keep_busy);
    (is_done ? uv_unref : uv_ref)((uv_handle_t *)&uv->wake_up);
    if (is_done && uv->stops_loop)
        uv_stop(handle->loop);
}

int coro_uv_init(coro_uv *uv, uv_loop_t *loop)
{
    *uv = (coro_uv){0};
    int error = uv_async_init(loop, &uv->wake_up, NULL);
    if (error)
        return error;
    uv_idle_init(loop, &uv->keep_busy);
    uv_prepare_init(loop, &uv->before_poll);
    uv_prepare_start(&uv->before_poll, on_prepare);
    uv_unref((uv_handle_t *)&uv->before_poll);
    coro_scheduler_init(&uv->scheduler);
    uv->scheduler.notify = notify;

    struct sigaction action;
    if (sigaction(SIGPIPE, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        signal(SIGPIPE, SIG_IGN);
    return 0;
}

int coro_uv_run(coro_uv *uv)
{
    uv->stops_loop = true;
    uv_ref((uv_handle_t *)&uv->wake_up);
    while (!coro_scheduler_done(&uv->scheduler))
        uv_run(uv->wake_up.loop, UV_RUN_DEFAULT);
    uv->stops_loop = false;
    return coro_scheduler_take_error(&uv->scheduler);
}

void coro_uv_deinit(coro_uv *uv)
{
    coro_scheduler_deinit(&uv->scheduler);
    uv_close((uv_handle_t *)&uv->wake_up, NULL);
    uv_close((uv_handle_t *)&uv->before_poll, NULL);
    uv_close((uv_handle_t *)&uv->keep_busy, NULL);
    uv_run(uv->wake_up.loop, UV_RUN_NOWAIT);
}
