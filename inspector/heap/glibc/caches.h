// Is a chunk that its neighbours take for allocated in a thread's cache or a "fast bin"? Both are
// lists of chunks of one size, linked through the block's first word.
#pragma once

#include "heap/glibc/records.h"

enum {
    CACHED_SIZE_COUNT = 64
};

// Start from {0} with the first three, which are borrowed.
struct chunk_caches {
    const struct malloc_records *records;
    struct target *target;
    struct libc *libc;

    bool has_threads;
    size_t links_trusted;
    struct address_vector thread_heads; // of each thread's first list
    bool is_read[CACHED_SIZE_COUNT], is_cut_short[CACHED_SIZE_COUNT];
    struct map chunks;
};

void chunk_caches_deinit(struct chunk_caches *caches);

// False if its size or its first word rules that out. Any thread may ask, with its own reader.
bool chunk_may_be_cached(const struct malloc_records *records, struct reader *reader,
                         struct range chunk);

// If `trusts_link`, a block whose first word is no link is taken to be in no list. Otherwise it is
// found even if the program has written to it since it freed it.
bool chunk_is_cached(struct chunk_caches *caches, struct range chunk, bool trusts_link);
