// What does a coroutine with a stack of its own wait for? An event loop may have an operation that
// points into its stack, or a `call` rule may name one of its innermost frames.
#pragma once

#include "runtime/awaited.h"
#include "trace/trace.h"

// Serves as frame_finder.stack_wait.
bool find_stack_wait(struct frame_finder *finder, const struct coroutine *coroutine, bool describe,
                     struct arena *arena, struct wait *out);

// What one native frame of a trace waits for, if a `call` rule names it. It may borrow from the
// arena.
bool trace_read_call(struct runtimes *runtimes, const struct trace *trace,
                     const struct trace_frame *frame, struct arena *arena, struct awaited *out);
