// The chunks in one block of memory, guessed while a scan holds it. A walk that arrives at one of
// them can take the rest on trust, and so need not read the heap a second time.
#pragma once

#include "heap/glibc/chunks.h"

enum {
    PREVIEW_LIMIT = 512 * KIB, // so that a chunk's place fits 15 bits
    PREVIEW_FREE = 1 << 15,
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

// Of the chunk that holds an address, which lies from the first chunk up to the last.
size_t preview_index_of(const struct preview *preview, uint64_t address);

// What sorted previews say of an address; HEAP_UNKNOWN if that could not be trusted without a walk.
struct chunk previews_chunk_at(struct preview_vector *previews, uint64_t address);
