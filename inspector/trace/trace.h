// Logical backtraces: native frames and await chains, stitched, with names and lines.
// Only fibers need a scan. For the main thread, while the target is paused.
#pragma once

#include "model/models.h"
#include "model/stackful.h"
#include "unwind/stitch.h"

struct trace_frame {
    enum trace_link link;
    const char *function; // NULL if unknown
    struct source_place place;
    const char *library; // that its code belongs to; NULL if it is the user's own
    // NULL in a native frame. Its address is 0 if a running coroutine's frame was not found.
    const struct coroutine *coroutine;
    const struct native_frame *native; // NULL for a suspended coroutine
    // The frame stands for this many more, left out, that repeat the `period` frames up to it.
    // The period is 0 if they follow no pattern.
    uint64_t repeats, period;
};

struct trace {
    const struct thread *thread;      // or NULL
    const struct coroutine *host;     // the fiber whose stack the innermost frame is on, or NULL
    const struct trace_frame *frames; // innermost first
    size_t frame_count;
    const char *end_reason; // why it, or a chain in it, ends early; NULL if it is whole
    // Where coroutines have resumed each other by very many calls, which are not shown: one round
    // of those, innermost first, and how many frames there are in all.
    const struct trace_frame *leftovers;
    size_t leftover_period, leftover_count;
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

// A coroutine that is between two suspend points.
struct running_coroutine {
    const struct coroutine *coroutine;
    // Not for printing: the C runtime's frames have no names. It has no thread if the coroutine
    // runs on a fiber that is suspended.
    const struct trace *trace;
    const struct trace_frame *frame; // its current line is here
};

// Why a coroutine that no stack is seen to run may be running all the same; NULL if it cannot be.
const struct reason *tracer_may_be_running(struct tracer *tracer,
                                           const struct coroutine *coroutine);
// If so, that gives NULL for every coroutine.
bool tracer_has_read_all(struct tracer *tracer);

// Unwinds every thread, once, and returns the count.
size_t tracer_running(struct tracer *tracer, const struct running_coroutine **out);
const struct running_coroutine *tracer_find_running(struct tracer *tracer, uint64_t address);

// Completes a frame that a model decoded, with what only stacks can tell: whether it runs.
// False if it is only a clue to a coroutine with a stack of its own. Quick.
bool tracer_settle(struct tracer *tracer, struct coroutine *coroutine);

// The coroutines with stacks of their own, by address. Suspended ones with the same frames have
// the same point. These start the scan, but only in a program that can have any.
size_t tracer_stackful(struct tracer *tracer, const struct stackful **out);
const struct stackful *tracer_find_stackful(struct tracer *tracer, uint64_t address);

// False, and quickly, for a stackless coroutine.
bool tracer_stack_usage(struct tracer *tracer, const struct coroutine *coroutine,
                        struct stack_usage *out);

// Appends a frame's variables, native or not. Returns NULL, or a note on what is missing.
const char *trace_frame_variables(const struct trace_frame *frame, struct arena *arena,
                                  struct variable_vector *out);
