// Backtraces as text and as JSON.
#pragma once

#include "report/json.h"
#include "snapshot/inspection.h"

struct trace_view {
    const struct trace *trace;
    uint64_t count; // how many identical ones it stands for
    bool with_variables;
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

void print_variables(struct output *output, struct inspection *inspection,
                     const struct variable_vector *variables, size_t indent);

// Adds "variables" to an open object.
void json_put_variables(struct json *json, struct inspection *inspection,
                        const struct variable_vector *variables);
