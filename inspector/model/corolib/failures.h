// Where was the error raised that a task, a scope or a scheduler is failing with?
#pragma once

#include "model/corolib/tasks.h"

// Fills in a task's `failure` and `last_error`. Strings are put in the arena.
void corolib_task_failures(struct corolib *corolib, const struct corolib_task *task,
                           struct arena *arena, struct task_info *out);

// The error that the last scheduler to run on the thread ended with.
bool corolib_exception(struct model *model, const struct thread *thread, struct text *out);
