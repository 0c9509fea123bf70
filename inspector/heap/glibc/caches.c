#include "heap/glibc/caches.h"

#include "heap/address_set.h"

enum {
    // A fast bin can have millions of chunks in no order, and each costs a read.
    LIST_LIMIT = 1024,
    CONVINCING_LINKS = 8,
    // To read the lists once is cheaper than to read the first word of many more blocks than this.
    TRUSTED_LINK_LIMIT = 256,
    SCRAMBLING_SHIFT = 12,
};

void chunk_caches_deinit(struct chunk_caches *caches)
{
    vector_deinit(&caches->thread_heads);
    map_deinit(&caches->chunks);
}

static uint64_t size_of_bin(size_t bin)
{
    return CHUNK_MINIMUM + bin * CHUNK_ALIGNMENT;
}

static bool is_of_bin(const struct chunk_caches *caches, uint64_t chunk, size_t bin)
{
    return malloc_chunk_size(caches->records, caches->target, chunk) == size_of_bin(bin);
}

// The next chunk of a list whose links point `offset` bytes into each. 0 at its end.
static bool read_link(const struct chunk_caches *caches, uint64_t chunk, uint64_t offset,
                      size_t bin, uint64_t *next)
{
    uint64_t slot = chunk + CHUNK_HEADER, word;
    if (!target_read_word(caches->target, slot, &word))
        return false;
    // Since 2.32 a link is scrambled with the page that it lies in.
    const uint64_t links[] = {word ^ slot >> SCRAMBLING_SHIFT, word};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        *next = links[i] ? links[i] - offset : 0;
        if (!*next || is_of_bin(caches, *next, bin))
            return true;
    }
    return false;
}

static void add_list(struct chunk_caches *caches, uint64_t head, uint64_t offset, size_t bin)
{
    uint64_t chunk;
    if (!target_read_word(caches->target, head, &chunk) || !is_of_bin(caches, chunk -= offset, bin))
        return;
    for (size_t length = 0; chunk && address_set_add(&caches->chunks, chunk); length++) {
        // A thread's cache is as long as the program has allowed, which is 65,535 at most.
        if (offset == 0 && length == LIST_LIMIT) {
            caches->is_cut_short[bin] = true;
            return;
        }
        if (!read_link(caches, chunk, offset, bin, &chunk))
            return;
    }
}

// Whether the heads of a cache's lists are at an address, and there is some chunk to show it.
static bool are_heads(const struct chunk_caches *caches, uint64_t address)
{
    uint64_t heads[CACHED_SIZE_COUNT];
    if (!target_read(caches->target, address, heads, sizeof(heads)))
        return false;
    // One head may be wrong, since a write after free can reach it.
    size_t right = 0, wrong = 0;
    for (size_t bin = 0; bin < CACHED_SIZE_COUNT; bin++) {
        if (is_of_bin(caches, heads[bin] - CHUNK_HEADER, bin))
            right++;
        else
            wrong += heads[bin] != 0;
    }
    return wrong <= 1 && right > wrong;
}

static bool add_thread_cache(void *context, __attribute__((unused)) const struct thread *thread,
                             uint64_t variable)
{
    // The lists' heads follow their counts, whose number and width grew in 2.30 and 2.42.
    static const struct {
        uint64_t chunk_size, heads_offset;
    } layouts[] = {{0x250, 64}, {0x290, 128}, {0x300, 152}};

    struct chunk_caches *caches = context;
    uint64_t cache;
    if (!target_read_word(caches->target, variable, &cache) || !cache)
        return false;
    uint64_t size = malloc_chunk_size(caches->records, caches->target, cache - CHUNK_HEADER);
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        uint64_t heads = cache + layouts[i].heads_offset;
        // Once one thread has shown which variable it is, the others need no such proof.
        if (layouts[i].chunk_size == size &&
            (caches->thread_heads.count > 0 || are_heads(caches, heads))) {
            vector_push(&caches->thread_heads, heads);
            return true;
        }
    }
    return false;
}

static void read_bin(struct chunk_caches *caches, size_t bin)
{
    if (!caches->has_threads)
        libc_visit_thread_variable(caches->libc, add_thread_cache, caches);
    caches->has_threads = caches->is_read[bin] = true;
    vector_each (heads, &caches->thread_heads)
        add_list(caches, *heads + bin * WORD_SIZE, CHUNK_HEADER, bin);
    for (size_t i = 0; bin < ARENA_FAST_BIN_COUNT && i < caches->records->arenas.count; i++)
        add_list(caches, caches->records->arenas.items[i] + ARENA_FAST_BINS + bin * WORD_SIZE, 0,
                 bin);
}

// For a chunk that is not near the head of a fast bin. One that malloc() has handed out keeps its
// link until the program writes there, but the next chunk is then near the head, or handed out too.
static bool lies_deep_in_list(const struct chunk_caches *caches, uint64_t chunk, size_t bin)
{
    unsigned length = 0;
    for (; length < CONVINCING_LINKS && chunk; length++)
        if (!read_link(caches, chunk, 0, bin, &chunk) || address_set_has(&caches->chunks, chunk))
            return false;
    return length > 1;
}

static size_t bin_of(struct range chunk)
{
    return (chunk.end - chunk.start - CHUNK_MINIMUM) / CHUNK_ALIGNMENT;
}

static bool may_be_link(const struct malloc_records *records, uint64_t word)
{
    return word % CHUNK_ALIGNMENT == 0 &&
           (!word || records->scattered_top.end || malloc_extent_at(records, word));
}

bool chunk_may_be_cached(const struct malloc_records *records, struct reader *reader,
                         struct range chunk)
{
    uint64_t slot = chunk.start + CHUNK_HEADER, word;
    return bin_of(chunk) < CACHED_SIZE_COUNT &&
           (!reader_word(reader, slot, &word) || may_be_link(records, word) ||
            may_be_link(records, word ^ slot >> SCRAMBLING_SHIFT));
}

bool chunk_is_cached(struct chunk_caches *caches, struct range chunk, bool trusts_link)
{
    size_t bin = bin_of(chunk);
    uint64_t next;
    if (bin >= CACHED_SIZE_COUNT)
        return false;
    if (!caches->is_read[bin]) {
        if (trusts_link && caches->links_trusted++ < TRUSTED_LINK_LIMIT &&
            !read_link(caches, chunk.start, 0, bin, &next) &&
            !read_link(caches, chunk.start, CHUNK_HEADER, bin, &next))
            return false;
        read_bin(caches, bin);
    }
    return address_set_has(&caches->chunks, chunk.start) ||
           (caches->is_cut_short[bin] && lies_deep_in_list(caches, chunk.start, bin));
}
