// Which coroutine awaits a task? The task keeps only a waker, which leads to another task or to a
// thread. The link stands if some future there is polling the task's handle. For the main thread.
#pragma once

#include "model/rust/tasks.h"

// 0 if there is none.
uint64_t joiner_of(struct rust *rust, uint64_t header);

// Appends a task's coroutines, parents first; for a header of 0, all those under block_on.
void coroutines_of_task(struct rust *rust, uint64_t header, struct coroutine_vector *out);

// Appends to the walk what a coroutine polls: nothing if it is not at an await.
void walk_polled(struct value_walk *walk, const struct coroutine *coroutine);

// Appends the headers of the tasks that a handle, or a set of them, stands for.
void tasks_of_find(struct rust *rust, const struct find *find, struct address_vector *out);

// What a Waker points to, which is a task's header if it is a task's own; 0 if it is not set.
uint64_t waker_data(struct rust *rust, struct object waker);

// The same for whoever has polled a task's handle; 0 if none has, or if there is no task.
uint64_t joining_waker(struct rust *rust, uint64_t header);
