// A list of coroutines, as a table or as JSON. There may be millions.
#pragma once

#include "report/coroutine_report.h"

struct listed_coroutine {
    uint32_t index; // in the snapshot
    uint32_t task;  // in the listing's tasks, or NO_TASK
};

#define NO_TASK UINT32_MAX

// Printing it reads none of the target's memory.
struct listing {
    struct {
        VECTOR_OF(struct listed_coroutine);
    } coroutines;
    struct {
        VECTOR_OF(struct task_info);
    } tasks;
    const char *const *expressions; // from --print
    size_t expression_count;
    // For each coroutine, each expression's value as text or JSON, and then a NUL.
    struct text values;
};

void print_listing(struct output *output, struct inspection *inspection,
                   const struct listing *listing);
void json_put_listing(struct json *json, struct inspection *inspection,
                      const struct listing *listing);
