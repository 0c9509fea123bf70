// What can be told of a future of block_on that has no place in memory? If nothing takes its
// address, as when it only awaits a task's handle, the optimiser spreads it over registers.
#pragma once

#include "model/rust/block_on.h"

// Appends a coroutine for it, at the address of block_on's frame, if at least its name is known.
// Returns whether that says all that is pending.
bool add_unplaced(struct rust *rust, const struct call *calls, size_t count,
                  struct coroutine_vector *out);

// The header of the task that such a coroutine awaits, or 0.
uint64_t task_joined_by_unplaced(struct rust *rust, const struct coroutine *coroutine);
