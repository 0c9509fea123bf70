// For tests that disturb a scenario at every point: the tasks that exist, and the points reached.
#pragma once

#include "corolib_checks.h"

extern const coro_point __start_corolib_points[], __stop_corolib_points[];

static bool disturbed_at[256];

// The task with this number, from 0, in a walk of the scope and all below it; or NULL.
static coro_task *nth_task(const coro_scope *scope, int *number)
{
    for (coro_link *link = scope->children.first; link; link = link->next) {
        coro_task *task = (coro_task *)((char *)link - offsetof(coro_task, sibling));
        if ((*number)-- == 0)
            return task;
        for (const coro_scope *inner = task->open_scopes; inner; inner = inner->outer) {
            coro_task *found = nth_task(inner, number);
            if (found)
                return found;
        }
    }
    return NULL;
}

static void disturb(coro_task *task, bool destroys)
{
    for (const coro_header *frame = task->leaf; frame != &task->header; frame = frame->continuation)
        disturbed_at[frame->state - __start_corolib_points] = true;
    (destroys ? coro_task_destroy : coro_cancel)(task);
}

// A generator that rests at a yield is in no task's chain: its consumer destroys it.
static void expect_every_point_disturbed(const char *file)
{
    for (const coro_point *point = __start_corolib_points; point < __stop_corolib_points; point++)
        if (strcmp(point->file, file) == 0 && point->kind != CORO_POINT_START &&
            point->kind != CORO_POINT_YIELD && point->kind < CORO_POINT_FINISHED &&
            !disturbed_at[point - __start_corolib_points])
            NOTE("%s:%s", point->function, point->label);
    EXPECT_LOG("");
    memset(disturbed_at, 0, sizeof(disturbed_at));
}
