/* Where an error was raised. Nothing here runs unless there is an error. */
#include "internal.h"

#include <stdio.h>
#include <string.h>

static _Thread_local coro_thread_failure outside_tasks;

static void note(coro_task *task, coro_failure failure)
{
    if (!task) {
        outside_tasks = (coro_thread_failure){.failure = failure};
        return;
    }
    if (!task->inherits_failure) {
        failure.task_id = task->id;
        memcpy(failure.task_name, task->name, sizeof failure.task_name);
        task->failure = failure;
    }
    task->inherits_failure = false;
}

int coro_raised_(int error, const char *function, const char *file, uint32_t line)
{
    note(coro_current(), (coro_failure){function, file, line, error});
    return error;
}

void coro_raised_at_(coro_task *task, const coro_header *frame, int error)
{
    const coro_point *point = frame->state;
    note(task, (coro_failure){point->function, point->file, point->line, error});
}

void coro_inherit_failure_(coro_task *task, const coro_failure *failure)
{
    task->failure = *failure;
    task->inherits_failure = true;
}

void coro_scheduler_ended_(const coro_failure *failure)
{
    LIBRARY_POINT(mark, "failure", coro_resume_finished_, CORO_POINT_FAILURE);
    if (failure->error)
        outside_tasks = (coro_thread_failure){&mark, *failure};
    else
        outside_tasks.mark = NULL;
}

const coro_failure *coro_last_failure(void)
{
    return coro_current() ? &coro_current()->failure : &outside_tasks.failure;
}

int coro_format_failure(const coro_failure *failure, char *buffer, size_t size)
{
    const char *meaning = strerror((int)-(unsigned)failure->error);
    if (!failure->file)
        return snprintf(buffer, size, "error %d (%s)", failure->error, meaning);
    bool is_named = failure->task_name[0];
    return snprintf(buffer, size, "error %d (%s), raised in %s at %s:%u%s%s%s", failure->error,
                    meaning, failure->function, failure->file, failure->line,
                    is_named ? " by task \"" : "", failure->task_name, is_named ? "\"" : "");
}
