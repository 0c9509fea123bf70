// glibc malloc's records on a 64-bit machine, from version 2.17 on.
#pragma once

#include "base/map.h"
#include "heap/heap.h"

enum {
    CHUNK_ALIGNMENT = 16,
    CHUNK_HEADER = 16, // the previous chunk's size if that is free, then this one's
    CHUNK_MINIMUM = 32,
    // The low bits of a size.
    CHUNK_PREVIOUS_IN_USE = 1,
    CHUNK_MMAPPED = 2,
    CHUNK_IN_THREAD_ARENA = 4,
    CHUNK_FLAGS = 7,
};

struct chunk_header {
    uint64_t previous_size, size_and_flags;
};

static inline uint64_t chunk_size(struct chunk_header header)
{
    return header.size_and_flags & ~(uint64_t)CHUNK_FLAGS;
}

// Chunks laid end to end.
struct heap_extent {
    uint64_t start; // the first chunk
    uint64_t top;   // from here on all is free
    uint64_t end;
    bool in_thread_arena;
    bool is_scattered; // other things may lie among its chunks, so it cannot be walked
};

struct malloc_records {
    struct address_vector arenas; // each by the address of its `top` member; the main one first
    struct {
        VECTOR_OF(struct heap_extent);
    } extents; // sorted
    // If brk() has failed or is not used, the main arena keeps no list of its pieces. Else empty.
    struct range scattered_top;
};

struct main_arena {
    uint64_t top;        // the address of that member
    uint64_t top_offset; // from the start of any arena
};

// False if the module does not hold glibc's malloc, or that has never been used.
bool find_main_arena(struct target *target, const struct module *module, struct main_arena *out);

// Finds the other arenas, and the memory of all.
void malloc_records_init(struct malloc_records *records, struct target *target,
                         struct main_arena main);
void malloc_records_deinit(struct malloc_records *records);

const struct heap_extent *malloc_extent_at(const struct malloc_records *records, uint64_t address);

// The extent that holds an address. For a main arena in scattered pieces, any anonymous mapping may
// be one: `scratch` then describes it. NULL if there is none.
const struct heap_extent *malloc_memory_at(const struct malloc_records *records,
                                           const struct target *target, uint64_t address,
                                           struct heap_extent *scratch);

// 0 if there can be no chunk there.
uint64_t malloc_chunk_size(const struct malloc_records *records, struct target *target,
                           uint64_t chunk);

// Appends the free chunks that are in the ordinary bins, sorted.
void find_binned_chunks(const struct malloc_records *records, struct target *target,
                        struct range_vector *out);

// Members of struct malloc_state, from `top`. What lies before `top` differs between versions.
enum {
    ARENA_FAST_BIN_COUNT = 10,
    ARENA_FAST_BINS = -ARENA_FAST_BIN_COUNT * WORD_SIZE,
    ARENA_BINS = 16,
    ARENA_BIN_COUNT = 127,
    ARENA_NEXT = 2064,
    ARENA_SYSTEM_MEMORY = 2088,
    ARENA_END = 2104,
};
