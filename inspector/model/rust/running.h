// Which future does each async body on a stack run? Its parent is at the await on the line where it
// has made the call, and the future is the one of that type among what it has there.
#pragma once

#include "model/rust/block_on.h"
#include "model/rust/tasks.h"

// The calls are those of one task or block_on, innermost first, and `roots` holds its outermost
// futures. Notes a claim for each body, and appends those coroutines and all others of the task.
// Returns whether there was any body.
bool read_running_chain(struct value_walk *roots, struct coroutine task, const struct call *calls,
                        size_t count, struct coroutine_vector *out);

void note_claim(struct rust *rust, const struct call *call, struct claim claim);
struct claim noted_claim(struct rust *rust, const struct call *call);
