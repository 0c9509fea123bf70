// The one pass over the target's memory: blocks are read on several threads, and searched with
// vector instructions for aligned words in given ranges.
#pragma once

#include "target/target.h"

enum {
    SCAN_RANGE_LIMIT = 6
};

// The words of one block that are worth a closer look.
struct scan_block {
    size_t index;  // blocks are numbered in the order of their addresses
    size_t worker; // below WORKER_LIMIT; no two threads share one
    uint64_t address;
    const uint64_t *words;
    size_t word_count;
    const uint32_t *hits; // indexes into `words`, rising
    size_t hit_count;
    struct reader *reader; // this thread's own, with the block lent to it
};

static inline struct range scan_block_range(const struct scan_block *block)
{
    return (struct range){block->address, block->address + block->word_count * WORD_SIZE};
}

struct scan {
    // Sorted and disjoint. Beyond SCAN_RANGE_LIMIT the closest are joined, so a hit may also lie
    // between two of them.
    const struct range *values;
    size_t value_count;
    const struct range_vector *within; // sorted; NULL for all that may hold anything
    const char *purpose;               // for the progress line
    // Optional. Called first, with the number of blocks.
    void (*begin)(void *context, size_t block_count);
    // Called from several threads at once, for each block, which is valid meanwhile.
    void (*visit)(void *context, const struct scan_block *block);
    void *context;
};

void scan_memory(struct target *target, const struct scan *scan);
