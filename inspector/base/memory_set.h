// A set of small, aligned pieces of an address space. Start from {0}. For one thread at a time.
#pragma once

#include "base/map.h"
#include "base/vector.h"

enum {
    MEMORY_PIECE = 256, // about one coroutine frame
};

struct memory_set {
    struct map groups; // a bit for each piece, by the number of a group of 64
};

void memory_set_deinit(struct memory_set *set);

// Adds each piece that the range touches. Returns whether any was new.
bool memory_set_add(struct memory_set *set, struct range range);

bool memory_set_holds(const struct memory_set *set, uint64_t address);

// Appends it in order, with each range widened to `alignment`, a power of two.
void memory_set_ranges(const struct memory_set *set, uint64_t alignment, struct range_vector *out);
