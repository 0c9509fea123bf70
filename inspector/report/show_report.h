// All about one coroutine.
#pragma once

#include "report/coroutine_report.h"

// Everything that it points to is borrowed.
struct portrait {
    const struct coroutine *coroutine;
    const struct thread *thread; // that runs it, or NULL
    const struct trace *stack;   // of a coroutine that has one of its own, or NULL
    struct address_vector awaiters;
    const char *broken_link;
    const struct wait *wait;      // or NULL
    const struct task_info *task; // or NULL
    struct variable_vector variables;
    const char *note; // on missing variables, or NULL
    bool with_raw_bytes;
};

void print_portrait(struct output *output, struct inspection *inspection,
                    const struct portrait *portrait);

// Adds keys to an open object.
void json_put_portrait(struct json *json, struct inspection *inspection,
                       const struct portrait *portrait);
