// Which chunk holds an address, going only by the chunks around it? That reads little, where a walk
// reads all the heap before the address. Freed memory is full of stale headers, but one that was
// merged into the chunk before it still says that this chunk is free, and gives its old size.
#pragma once

#include "heap/glibc/chunks.h"

// The chunk that starts at an address, if its first words are not those of a free one. Then its
// header and the next suffice. HEAP_FREE with no size if the header is stale; HEAP_UNKNOWN if it is
// no header at all.
struct chunk neighbours_judge_start(const struct heap_extent *extent, struct reader *reader,
                                    uint64_t start);

// Searches `starts` backwards for the first of a run of chunks that reaches over an address.
struct chunk neighbours_search(const struct heap_extent *extent, struct reader *reader,
                               struct range starts, uint64_t address);
