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

enum stack_verdict {
    STACK_NOT_MADE, // no function that is active has such a frame there now
    STACK_MADE,     // one does, or it cannot be told
    STACK_IN_USE,   // and it goes on to use it
};

// Of a frame that Clang has elided onto a thread's stack.
enum stack_verdict stacks_judge_elided(const struct coroutine *coroutine,
                                       const struct thread *thread);
