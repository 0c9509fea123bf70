// Stepping from one of malloc's chunks to the next.
#pragma once

#include "heap/glibc/records.h"

struct chunk {
    enum heap_status status; // HEAP_ALLOCATED too for a chunk in a fast bin or a thread's cache
    struct range range;
};

// Whether there can be such a chunk. The top is one, whatever its size says.
static inline bool is_plausible(const struct heap_extent *extent, uint64_t chunk,
                                struct chunk_header header)
{
    if (chunk == extent->top)
        return true;
    uint64_t size = chunk_size(header), room = extent->top - chunk;
    if (header.size_and_flags & (CHUNK_MMAPPED | 8) || size > room)
        return false;
    // Where a heap could not grow in place, its end is fenced off with a bare header.
    return size >= CHUNK_MINIMUM || (size == CHUNK_HEADER && room == CHUNK_HEADER);
}

// Whether the header at `chunk` can follow a chunk of this size, and if it says that one is free.
static inline bool can_follow(const struct heap_extent *extent, uint64_t previous_size,
                              uint64_t chunk, struct chunk_header header, bool *previous_is_free)
{
    bool sizes_agree = header.previous_size == previous_size;
    *previous_is_free =
        !(header.size_and_flags & CHUNK_PREVIOUS_IN_USE) && (chunk != extent->top || sizes_agree);
    return is_plausible(extent, chunk, header) && (!*previous_is_free || sizes_agree);
}

static inline bool read_header(const struct heap_extent *extent, struct reader *reader,
                               uint64_t chunk, struct chunk_header *header)
{
    return reader_read(reader, chunk, header, sizeof(*header)) &&
           is_plausible(extent, chunk, *header);
}

// Moves on to the next chunk. False if the two disagree.
static inline bool step(const struct heap_extent *extent, struct reader *reader, uint64_t *chunk,
                        struct chunk_header *header, bool *was_free)
{
    uint64_t size = chunk_size(*header);
    *chunk += size;
    return reader_read(reader, *chunk, header, sizeof(*header)) &&
           can_follow(extent, size, *chunk, *header, was_free);
}
