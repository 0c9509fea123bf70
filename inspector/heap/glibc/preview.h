// The chunks in one block of memory, guessed while a scan holds it. A walk that arrives at one of
// them can take the rest on trust, and so need not read the heap a second time.
#pragma once

#include "heap/glibc/chunks.h"

enum {
    PREVIEW_LIMIT = 512 * KIB, // so that a chunk's place fits 15 bits
    PREVIEW_FREE = 1 << 15,
    SHORTEST_RUN = 4, // a preview that starts from a false header is right after this many
    NEARBY_CHUNKS = 16,
};

struct preview {
    uint64_t first, last; // chunks
    struct chunk_header first_header, last_header;
    // For each chunk before the last: its distance from the first in CHUNK_ALIGNMENT, and whether
    // it is free. The preview owns them.
    uint16_t *chunks;
    size_t chunk_count;
};

struct preview_vector {
    VECTOR_OF(struct preview);
    size_t recent, recent_chunk; // the indexes that were last found
};

// False if no run of chunks starts early in the block. The reader must hold the block.
bool preview_block(const struct heap_extent *extent, struct reader *reader, struct range block,
                   struct preview *out);

static inline uint64_t previewed_chunk(const struct preview *preview, size_t index)
{
    return index == preview->chunk_count
               ? preview->last
               : preview->first +
                     (preview->chunks[index] & ~PREVIEW_FREE) * (uint64_t)CHUNK_ALIGNMENT;
}

static inline uint64_t preview_end(const struct preview *preview)
{
    return preview->last + chunk_size(preview->last_header);
}

// Of the chunk that holds an address, which lies from the first chunk up to the last.
size_t preview_index_of(const struct preview *preview, uint64_t address);

// HEAP_UNKNOWN outside the preview, and for its first chunks unless `starts_right`. The search
// starts at `*index`, and leaves it at the answer: frames are asked for in rising order.
static inline struct chunk preview_chunk_at(const struct preview *preview, uint64_t address,
                                            bool starts_right, size_t *index)
{
    if (!range_holds((struct range){preview->first, preview->last}, address))
        return (struct chunk){HEAP_UNKNOWN};
    size_t at = *index;
    if (at >= preview->chunk_count || address < previewed_chunk(preview, at))
        at = preview_index_of(preview, address);
    for (unsigned steps = 0; previewed_chunk(preview, at + 1) <= address; steps++)
        at = steps < NEARBY_CHUNKS ? at + 1 : preview_index_of(preview, address);
    *index = at;
    if (at < SHORTEST_RUN && !starts_right)
        return (struct chunk){HEAP_UNKNOWN};
    return (struct chunk){preview->chunks[at] & PREVIEW_FREE ? HEAP_FREE : HEAP_ALLOCATED,
                          {previewed_chunk(preview, at), previewed_chunk(preview, at + 1)}};
}

// What sorted previews say of an address; HEAP_UNKNOWN if that could not be trusted without a walk.
struct chunk previews_chunk_at(struct preview_vector *previews, uint64_t address);
