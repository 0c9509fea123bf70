// mimalloc cuts each of its "pages" into blocks of one size. A free block is linked through its
// first word into one of the page's three lists. Versions 2 and 3 differ in how a page is found.
#pragma once

#include "base/map.h"
#include "heap/allocator.h"

enum {
    SLICE_SHIFT = 16, // a page is a run of slices
    SLICE_SIZE = 1 << SLICE_SHIFT,
};

struct mi_page {
    uint64_t start, block_size;
    uint64_t reserved; // how many blocks fit
    uint64_t capacity; // how many of them have ever been linked
    uint64_t used;     // which includes those in the last list
    uint64_t lists[3]; // for allocating; freed by its own thread; freed by others
};

// Start from {0}.
struct mi_free_blocks {
    struct map read_pages, blocks;
};

void mi_free_blocks_deinit(struct mi_free_blocks *free_blocks);

// Whether the numbers fit together, and the lists start at blocks. That checks a guessed layout.
bool mi_page_is_sound(const struct mi_page *page);

// The same, and all the lists are followed to see that they have the length that the counts say.
bool mi_page_adds_up(struct target *target, const struct mi_page *page);

// The address may lie in the page's unused ends.
struct heap_block mi_block_at(struct target *target, struct mi_free_blocks *free_blocks,
                              const struct mi_page *page, uint64_t address);

extern const char *const mi_prefixes[];
