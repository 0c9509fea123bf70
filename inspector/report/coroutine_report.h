// The pieces that every report shares: a coroutine, a name and a place, as text and as JSON.
#pragma once

#include "report/json.h"
#include "snapshot/inspection.h"

// Each of these appends what a person reads, not yet escaped.
void format_function(const char *function, struct text *out);   // shortened, or "??"
void format_place(struct source_place place, struct text *out); // "orders.c:88", or nothing
// "[await_price]" or "[running]", with a question mark if the state is inferred.
void format_label(const struct coroutine *coroutine, struct text *out);
// These two add any doubt: "orders.c:88 or 91", "orders.c:88 (state inferred)".
void format_point_place(const struct suspend_point *point, struct text *out);
void format_coroutine_place(struct inspection *inspection, const struct coroutine *coroutine,
                            struct text *out);
void format_task(const struct task_info *task, struct text *out);
void format_size(uint64_t bytes, struct text *out); // "1.5 MiB"

// A coroutine's columns in a table.
struct coroutine_cells {
    struct text function, label, place;
};

void coroutine_cells_init(struct coroutine_cells *cells, struct inspection *inspection,
                          const struct coroutine *coroutine);
void coroutine_cells_deinit(struct coroutine_cells *cells);

// "checkout [await_price] 0x55d0c840 orders.c:120", in colour, with no newline.
void print_coroutine(struct output *output, struct inspection *inspection,
                     const struct coroutine *coroutine);

// Each of these adds keys to an open object.
void json_put_place(struct json *json, struct source_place place);
void json_put_coroutine(struct json *json, struct inspection *inspection,
                        const struct coroutine *coroutine, const struct address_vector *awaiters);
// Those of a coroutine's keys that depend only on its point, state and flags.
void json_put_shared_keys(struct json *json, struct inspection *inspection,
                          const struct coroutine *coroutine);
// Of those, the ones that a native frame lacks.
void json_put_state(struct json *json, const struct coroutine *coroutine);
void json_put_task(struct json *json, const struct task_info *task);
void json_put_wait(struct json *json, const struct wait *wait);
void json_put_addresses(struct json *json, const char *key, const uint64_t *addresses,
                        size_t count);
