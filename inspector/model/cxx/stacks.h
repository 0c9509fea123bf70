// What the words on threads' stacks suggest, for where unwinding cannot be asked or cannot tell.
#pragma once

#include "model/cxx/cxx.h"

// Whether one thread's stack holds both a frame's address and a place in its resume function.
bool stacks_may_run(struct cxx_model *model, const struct coroutine *coroutine);
void stacks_forget(struct cxx_model *model);

// The frame that a resume function runs, once the optimiser has let go of its address. This may
// scan the target. `out` is marked as inferred if other frames fit as well.
bool stacks_guess_frame(struct cxx_type *type, const struct activation *activation,
                        struct coroutine *out);
