// The pieces that every report shares: a coroutine, a name and a place, as text and as JSON.
#pragma once

#include "report/json.h"
#include "snapshot/inspection.h"

// Each of these appends what a person reads, not yet escaped.
void format_function(const char *function, struct text *out);   // shortened, or "??"
void format_place(struct source_place place, struct text *out); // "orders.c:88", or nothing
// "[await_price]" or "[running]", with a question mark if the state is inferred.
void format_label(const struct coroutine *coroutine, struct text *out);
// Its place, with any second possible line and any doubt: "orders.c:88 or 91 (inferred)".
void format_coroutine_place(struct inspection *inspection, const struct coroutine *coroutine,
                            struct text *out);
void format_task(const struct task_info *task, struct text *out);
void format_size(uint64_t bytes, struct text *out); // "1.5 MiB"

// "checkout [await_price] 0x55d0c840 orders.c:120", in colour, with no newline.
void print_coroutine(struct output *output, struct inspection *inspection,
                     const struct coroutine *coroutine);

// Adds "file" and "line" to an open object.
void json_put_place(struct json *json, struct source_place place);

// Adds a coroutine's keys to an open object.
void json_put_coroutine(struct json *json, struct inspection *inspection,
                        const struct coroutine *coroutine, const struct address_vector *awaiters);
