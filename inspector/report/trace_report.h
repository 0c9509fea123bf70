// Backtraces as text and as JSON.
#pragma once

#include "base/map.h"
#include "report/variable_report.h"

struct trace_view {
    const struct trace *trace;
    uint64_t count;          // how many identical ones it stands for
    uint64_t inferred_count; // how many of those may be dead
    const int *thread_ids;   // of the `count` threads, or NULL
    bool with_variables;
    bool with_library_frames; // in text, where they are otherwise folded
    struct map *notes_given;  // shared between views, so that each note is given once; or NULL
};

// With a heading that names the thread and its signal, or the task.
void print_trace(struct output *output, struct inspection *inspection,
                 const struct trace_view *view);

// One line, as print_trace() numbers it.
void print_trace_frame(struct output *output, struct inspection *inspection,
                       const struct trace *trace, size_t index);

// As one item of an open array.
void json_put_trace(struct json *json, struct inspection *inspection,
                    const struct trace_view *view);
