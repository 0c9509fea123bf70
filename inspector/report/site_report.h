// Several coroutines that stand at the same point, by one of them.
#pragma once

#include "report/coroutine_report.h"

// The sample, marked as inferred only if all are.
struct coroutine typical_of(const struct coroutine *sample, uint64_t count,
                            uint64_t inferred_count);

// "[await_price] orders.c:120", and how many of them may be dead if only some may.
void print_site(struct output *output, struct inspection *inspection,
                const struct coroutine *sample, uint64_t count, uint64_t inferred_count);

void print_function(struct output *output, const char *function);

// "asio: async_read (3 frames)", or no count if it is 0.
void print_operation(struct output *output, struct library_operation operation, uint64_t count);

// Right-aligned in a column, with the gap after it. 0 is unknown.
void print_size_column(struct output *output, uint64_t bytes);

enum {
    SIZE_COLUMN_WIDTH = 10
};
