// What a backtrace tells besides its frames, for both the text and the JSON.
#pragma once

#include "snapshot/inspection.h"

struct trace_context {
    const char *signal;                     // "SIGSEGV", or NULL
    const char *exception;                  // or NULL
    const char *diagnosis_kind, *diagnosis; // what doctor says of the crash, or NULL
    bool has_task, has_wait;
    struct task_info task; // of the innermost chain
    struct wait wait;      // of the innermost frame, if that is suspended
};

// Strings are put in the arena.
struct trace_context trace_context(struct inspection *inspection, const struct trace *trace,
                                   struct arena *arena);

// The file that holds a native frame's code, or NULL.
const char *trace_frame_module(struct inspection *inspection, const struct trace_frame *frame);

// The words that go after a frame with repeats.
const char *trace_repeats_text(const struct trace_frame *frame, struct arena *arena);

// Whether its function shares its code with another, and may be that one.
bool trace_frame_is_folded(const struct trace_frame *frame);
