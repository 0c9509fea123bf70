// Logical backtraces: native frames and await chains, stitched, with names and lines.
// None of this needs a scan. For the main thread, while the target is paused.
#pragma once

#include "model/models.h"

// How a frame stands to the one before it.
enum trace_link {
    TRACE_CALLED_BY,
    TRACE_AWAITED_BY,
    TRACE_RESUMED_BY,
    TRACE_INTERRUPTED, // the frame before it is a signal handler
    TRACE_SWITCHED_BY, // the frame before it is the first on another stack
};

struct trace_frame {
    enum trace_link link;
    const char *function; // NULL if unknown
    struct source_place place;
    // NULL in a native frame. Its address is 0 if a running coroutine's frame was not found.
    const struct coroutine *coroutine;
    const struct native_frame *native; // NULL for a suspended coroutine
    // The frame stands for this many more, left out, that repeat the `period` frames up to it.
    uint64_t repeats, period;
};

struct trace {
    const struct thread *thread;      // or NULL
    const struct coroutine *host;     // the fiber whose stack the innermost frame is on, or NULL
    const struct trace_frame *frames; // innermost first
    size_t frame_count;
    const char *end_reason; // why it, or a chain in it, ends early; NULL if it is whole
};

// The context and the models must outlive it.
struct tracer *tracer_create(const struct model_context *context, struct models *models);
void tracer_destroy(struct tracer *tracer);

// Call when the target has run. Traces, and all that they point to, last until then.
void tracer_forget(struct tracer *tracer);

const struct trace *trace_thread(struct tracer *tracer, const struct thread *thread);
const struct trace *trace_registers(struct tracer *tracer, const struct registers *registers);

// From one coroutine outwards. For one that runs: its thread's trace.
const struct trace *trace_coroutine(struct tracer *tracer, const struct coroutine *coroutine);

// The registers saved in a ucontext_t or a glibc jmp_buf.
MUST_CHECK struct error *tracer_read_context(struct tracer *tracer, uint64_t address,
                                             struct registers *out);

// A coroutine that some thread runs.
struct running_coroutine {
    const struct coroutine *coroutine;
    const struct trace *trace;
    const struct trace_frame *frame; // its current line is here
};

// Unwinds every thread, once, and returns the count.
size_t tracer_running(struct tracer *tracer, const struct running_coroutine **out);
const struct running_coroutine *tracer_find_running(struct tracer *tracer, uint64_t address);

// Completes a frame that a model decoded, with what only stacks can tell: whether it runs and,
// for a coroutine with a stack of its own, its function and where it waits. Suspended stacks with
// the same frames get the same point. False if the stack shows that it is no live coroutine.
// Called for every frame, so it is quick for the stackless.
bool tracer_settle(struct tracer *tracer, struct coroutine *coroutine);

// Appends a frame's variables, native or not. Returns NULL, or a note on what is missing.
const char *trace_frame_variables(const struct trace_frame *frame, struct arena *arena,
                                  struct variable_vector *out);
