// Where is the future that was given to block_on? It is in no task, but in a native frame, where
// its variable is optimised out as a rule; and the callers' frames hold copies from before it
// moved.
#pragma once

#include "model/rust/walk.h"

// A function that is active on a stack.
struct call {
    const struct source_frame *source;
    const struct activation *activation;
};

// Whether it is any library's block_on<F>, or a closure in it.
bool is_block_on(const struct source_frame *source);

// Looks through the calls of one block_on, innermost first, and appends the outermost async states
// in its future to the walk. One that is being polled may not have left its first state. False if
// the future can hold some but was not found.
bool find_blocked_on(struct value_walk *walk, const struct call *calls, size_t count,
                     bool is_being_polled);

// The F of such a function; NULL if it is not described, or can hold no async state.
const struct type *blocked_on_type(struct rust *rust, const struct scope *scope);

// Appends what an activation has in its registers and in its own part of the stack.
void read_frame_words(struct rust *rust, const struct activation *activation,
                      struct address_vector *out);
