// Which groups of chains keep the most heap alive? Groups are those of `bt --all`.
#pragma once

#include "analysis/memory/retained.h"

struct chain_heap_group {
    uint32_t innermost; // the innermost frame of one of its chains
    uint64_t chain_count, frame_bytes;
    struct heap_share heap;
};

// Start from {0}, and release it with vector_deinit().
struct chain_heap {
    VECTOR_OF(struct chain_heap_group); // those with the most bytes first
    struct heap_share shared;           // that several groups keep alive together
    uint64_t bytes;                     // in all, with what is shared
    bool is_known;                      // false if the allocator's records cannot be read
    bool is_estimate;                   // the process ran while it was measured
};

// A live process may run on from here.
void chain_heap_init(struct chain_heap *heap, struct inspection *inspection);
