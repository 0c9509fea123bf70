// Steps through an extent's chunks from its start, as far as is asked, and remembers them.
#pragma once

#include "heap/glibc/chunks.h"
#include "heap/glibc/preview.h"

// Start from {0} with the extent, which is borrowed.
struct heap_walk {
    const struct heap_extent *extent;
    uint64_t walked; // bytes from the extent's start
    bool has_header;
    struct chunk_header header;     // of the chunk where the walk stands
    const struct preview *previews; // borrowed, sorted; those that it has not passed
    size_t preview_count;
    uint64_t *starts, *free; // one bit for each place where a chunk could start
    struct range_vector damage;
};

void heap_walk_deinit(struct heap_walk *walk);

// The address must lie in the extent, below its top. False if `pages`, which counts down the pages
// that are read on the way, runs out first.
bool heap_walk_to(struct heap_walk *walk, struct reader *reader, uint64_t address, uint64_t *pages,
                  struct chunk *out);
