// What the files of this folder share.
#pragma once

#include "base/map.h"
#include "trace/trace.h"

struct running_vector {
    VECTOR_OF(struct running_coroutine);
};

// All that goes when the target has run.
struct tracer_pause {
    struct arena arena;
    struct map thread_traces; // by the address of the thread
    size_t thread_frames;     // walked so far
    bool has_read_stacks;
    struct running_vector running;
    struct map running_indexes; // by the coroutine's address
    struct stackful_vector stackful;
    struct map unruled_points; // of fibers whose frames no `call` rule names
    struct map unread;         // see unread.h
    uint64_t unread_bytes;
};

struct tracer {
    const struct model_context *context;
    struct models *models;
    struct walker walker;
    struct map sites;  // by pc
    struct map points; // of suspended stacks, by a hash of the model's point and the likeness
    struct arena arena;
    struct tracer_pause pause;
};

// Serves the walker from the context's target.
struct unwind_host target_unwind_host(const struct model_context *context);

// Where a trace begins.
struct trace_start {
    const struct registers *registers;
    bool is_in_call;
    const struct thread *thread;  // or NULL
    const struct coroutine *host; // if it is known already
    bool may_be_stale;            // nothing vouches for the registers, so check each call
    bool is_brief;                // leave the C runtime's frames unnamed
};

const struct trace *trace_from(struct tracer *tracer, const struct trace_start *start);
struct trace_start stackful_start(const struct stackful *stackful);
