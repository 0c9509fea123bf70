#include "heap/glibc/neighbours.h"

enum {
    // One small number in 16 passes for a header, so this many in a row hardly ever do.
    CONVINCING_RUN = 6,
    RUN_LIMIT = 1024,
};

// Whether a bin's ring passes through a chunk, which proves that it is one, and free.
static bool is_in_bin(struct reader *reader, uint64_t chunk)
{
    uint64_t links[2], back, forth;
    return reader_read(reader, chunk + CHUNK_HEADER, links, sizeof(links)) &&
           reader_word(reader, links[0] + CHUNK_HEADER + WORD_SIZE, &back) && back == chunk &&
           reader_word(reader, links[1] + CHUNK_HEADER, &forth) && forth == chunk;
}

// For a header which says that the chunk before it is free.
static bool follows_free_chunk(const struct heap_extent *extent, struct reader *reader,
                               uint64_t chunk, struct chunk_header header)
{
    struct chunk_header before;
    uint64_t previous = chunk - header.previous_size;
    return header.previous_size <= chunk - extent->start && previous % CHUNK_ALIGNMENT == 0 &&
           reader_read(reader, previous, &before, sizeof(before)) &&
           chunk_size(before) == header.previous_size && is_in_bin(reader, previous);
}

static bool is_of_arena(const struct heap_extent *extent, struct chunk_header header)
{
    return !!(header.size_and_flags & CHUNK_IN_THREAD_ARENA) == extent->in_thread_arena;
}

// Where the main arena could not grow in place, each of its pieces ends with two bare headers.
static bool is_fence(uint64_t chunk, struct chunk_header header)
{
    return chunk_size(header) == CHUNK_HEADER && (chunk + 2 * CHUNK_HEADER) % PAGE_BYTES == 0;
}

// What was once the top of such a piece reaches over its fence, perhaps to the next piece.
static bool crosses_fence(const struct heap_extent *extent, struct reader *reader, uint64_t end)
{
    struct chunk_header header;
    uint64_t fence = end - 2 * CHUNK_HEADER;
    return extent->is_scattered && end % PAGE_BYTES == 0 &&
           reader_read(reader, fence, &header, sizeof(header)) && is_fence(fence, header);
}

struct chunk neighbours_judge_start(const struct heap_extent *extent, struct reader *reader,
                                    uint64_t start)
{
    struct chunk_header header;
    uint64_t next = start;
    bool is_free;
    if (start % CHUNK_ALIGNMENT != 0 || start < extent->start || start >= extent->top ||
        !read_header(extent, reader, start, &header) || !is_of_arena(extent, header))
        return (struct chunk){HEAP_UNKNOWN};
    if (!(header.size_and_flags & CHUNK_PREVIOUS_IN_USE) &&
        !follows_free_chunk(extent, reader, start, header))
        return (struct chunk){HEAP_FREE, {start, start}};
    if (!step(extent, reader, &next, &header, &is_free) || is_free ||
        crosses_fence(extent, reader, next))
        return (struct chunk){HEAP_UNKNOWN};
    return (struct chunk){HEAP_ALLOCATED, {start, next}};
}

static struct chunk follow_run(const struct heap_extent *extent, struct reader *reader,
                               uint64_t chunk, uint64_t address)
{
    struct chunk_header header;
    struct chunk found = {HEAP_UNKNOWN}, none = found;
    if (!read_header(extent, reader, chunk, &header))
        return none;
    bool is_proven = !(header.size_and_flags & CHUNK_PREVIOUS_IN_USE);
    if (is_proven && !follows_free_chunk(extent, reader, chunk, header))
        return none;
    for (unsigned length = 1; length <= RUN_LIMIT; length++) {
        uint64_t start = chunk;
        bool is_free = false, has_right_arena = is_of_arena(extent, header);
        bool has_next = step(extent, reader, &chunk, &header, &is_free);
        bool is_last = chunk == extent->top || (extent->is_scattered && is_fence(chunk, header));
        if ((!has_next && !is_last) || crosses_fence(extent, reader, chunk) ||
            !(is_free ? is_in_bin(reader, start) : has_right_arena))
            return none;
        if (start <= address && address < chunk)
            found = (struct chunk){is_free ? HEAP_FREE : HEAP_ALLOCATED, {start, chunk}};
        is_proven |= is_free || length >= CONVINCING_RUN;
        if (is_last || (is_proven && chunk > address))
            return found;
    }
    return none;
}

struct chunk neighbours_search(const struct heap_extent *extent, struct reader *reader,
                               struct range starts, uint64_t address)
{
    struct chunk found = {HEAP_UNKNOWN};
    for (uint64_t chunk = align_down(starts.end - 1, CHUNK_ALIGNMENT);
         chunk >= max_u64(starts.start, extent->start) && found.status == HEAP_UNKNOWN;
         chunk -= CHUNK_ALIGNMENT)
        found = follow_run(extent, reader, chunk, address);
    return found;
}
