// Finds which of many address ranges, perhaps overlapping, hold an address. Start from {0}.
// It sorts them only once enough look-ups have been made to pay for that.
#pragma once

#include "base/vector.h"

struct span {
    struct range range;
    uint64_t value;
};

struct spans {
    VECTOR_OF(struct span);
    size_t sorted_count;
    uint64_t *reach; // for each sorted span, the highest end up to it
    uint64_t scanned;
};

void spans_deinit(struct spans *spans);
void spans_add(struct spans *spans, struct range range, uint64_t value);

// The lowest `limit` values of the spans that hold the address, rising. Returns how many.
size_t spans_find(struct spans *spans, uint64_t address, uint64_t *values, size_t limit);
