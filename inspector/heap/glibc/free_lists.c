// Reads malloc's lists of free chunks.
#include "heap/glibc/records.h"

enum {
    THREAD_CACHE_BINS = 64,
};

struct lists {
    const struct malloc_records *records;
    struct target *target;
    struct map *chunks;
};

// 0 if there can be no chunk there.
static uint64_t size_of_chunk(const struct lists *lists, uint64_t chunk)
{
    struct chunk_header header;
    return chunk % CHUNK_ALIGNMENT == 0 && malloc_extent_at(lists->records, chunk) &&
                   target_read(lists->target, chunk, &header, sizeof(header))
               ? chunk_size(header)
               : 0;
}

// Adds a singly linked list whose links point `offset` bytes into each chunk. Returns its length.
static size_t add_list(const struct lists *lists, uint64_t link, uint64_t offset, size_t bin)
{
    uint64_t size = CHUNK_MINIMUM + bin * CHUNK_ALIGNMENT;
    size_t length = 0;
    while (size_of_chunk(lists, link - offset) == size && map_add(lists->chunks, link - offset)) {
        length++;
        uint64_t slot = link - offset + CHUNK_HEADER;
        if (!target_read_word(lists->target, slot, &link))
            break;
        // Since 2.32 a link is scrambled with the page that it lies in.
        if (size_of_chunk(lists, link - offset) != size)
            link ^= slot >> 12;
    }
    return length;
}

// Adds the lists of what may be a thread's cache. Returns whether it proved to be one.
static bool add_thread_cache(const struct lists *lists, uint64_t address)
{
    // The lists' heads follow their counts, whose number and width grew in 2.30 and 2.42.
    static const struct {
        uint64_t chunk_size, heads_offset;
    } layouts[] = {{0x250, 64}, {0x290, 128}, {0x300, 152}};

    uint64_t size = size_of_chunk(lists, address - CHUNK_HEADER), heads[THREAD_CACHE_BINS];
    size_t layout = 0, length = 0;
    while (layout < COUNT_OF(layouts) && layouts[layout].chunk_size != size)
        layout++;
    if (layout == COUNT_OF(layouts) ||
        !target_read(lists->target, address + layouts[layout].heads_offset, heads, sizeof(heads)))
        return false;
    // One head may be wrong, since a write after free can reach it.
    size_t right = 0, wrong = 0;
    for (size_t bin = 0; bin < THREAD_CACHE_BINS; bin++) {
        if (size_of_chunk(lists, heads[bin] - CHUNK_HEADER) ==
            CHUNK_MINIMUM + bin * CHUNK_ALIGNMENT)
            right++;
        else
            wrong += heads[bin] != 0;
    }
    if (wrong > 1 || right <= wrong)
        return false;
    for (size_t bin = 0; bin < THREAD_CACHE_BINS; bin++)
        length += add_list(lists, heads[bin], CHUNK_HEADER, bin);
    return length > 0;
}

static bool add_cache_in(void *lists, uint64_t variable)
{
    uint64_t address;
    return target_read_word(((struct lists *)lists)->target, variable, &address) && address &&
           add_thread_cache(lists, address);
}

void find_cached_chunks(const struct malloc_records *records, struct target *target,
                        struct libc *libc, struct map *chunks)
{
    struct lists lists = {records, target, chunks};
    vector_each (arena, &records->arenas) {
        uint64_t heads[ARENA_FAST_BIN_COUNT];
        if (target_read(target, *arena + ARENA_FAST_BINS, heads, sizeof(heads)))
            for (size_t bin = 0; bin < ARENA_FAST_BIN_COUNT; bin++)
                add_list(&lists, heads[bin], 0, bin);
    }
    libc_visit_thread_variable(libc, add_cache_in, &lists);
}

void find_binned_chunks(const struct malloc_records *records, struct target *target,
                        struct range_vector *out)
{
    SCOPED(map_deinit) struct map seen = {0};
    struct lists lists = {records, target, &seen};
    vector_each (arena, &records->arenas) {
        for (uint64_t bin = 0; bin < ARENA_BIN_COUNT; bin++) {
            uint64_t slot = *arena + ARENA_BINS + bin * 2 * WORD_SIZE, chunk, size;
            while (target_read_word(target, slot, &chunk) &&
                   (size = size_of_chunk(&lists, chunk)) && map_add(&seen, chunk)) {
                if (size <= malloc_extent_at(records, chunk)->end - chunk)
                    vector_push(out, (struct range){chunk, chunk + size});
                slot = chunk + CHUNK_HEADER;
            }
        }
    }
    vector_sort(out, compare_leading_u64);
}
