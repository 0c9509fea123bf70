// One native stack, as the source has it and as the models claim it.
#pragma once

#include "trace/tracer.h"

// A stitch_frame's `native` points to one of these.
struct stack_frame {
    struct native_frame native;
    uint64_t repeats, period;
};

struct stack_end {
    const char *reason;  // why it is cut short, or NULL
    struct model *model; // whose base it has come to, or NULL
};

// Appends the frames, innermost first, the first with the given link. Deep recursion in plain
// functions is folded. A running coroutine's handle is its `struct coroutine`.
struct stack_end read_stack(struct tracer *tracer, const struct trace_start *start,
                            enum trace_link link, struct stitch_vector *out);
