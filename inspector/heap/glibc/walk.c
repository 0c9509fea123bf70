#include "heap/glibc/walk.h"

enum {
    CONVINCING_RUN = 32, // chunks that follow each other, to find true ones again after damage
};

void heap_walk_deinit(struct heap_walk *walk)
{
    free(walk->starts);
    free(walk->free);
    vector_deinit(&walk->damage);
}

static bool starts_run(const struct heap_extent *extent, struct reader *reader, uint64_t chunk,
                       unsigned length)
{
    struct chunk_header header;
    bool is_sound = read_header(extent, reader, chunk, &header), was_free;
    while (is_sound && length-- > 0 && chunk < extent->top)
        is_sound = step(extent, reader, &chunk, &header, &was_free);
    return is_sound;
}

static inline void set_bit(uint64_t *bits, uint64_t offset)
{
    bits[offset / CHUNK_ALIGNMENT / 64] |= UINT64_C(1) << (offset / CHUNK_ALIGNMENT % 64);
}

static bool has_bit(const uint64_t *bits, uint64_t offset)
{
    return bits[offset / CHUNK_ALIGNMENT / 64] >> (offset / CHUNK_ALIGNMENT % 64) & 1;
}

// Gives up on the chunk at the walk's end. A stale header can start a run as well as a true one,
// so the damage reaches to the first place that no such run steps over.
static void skip_damage(struct heap_walk *walk, struct reader *reader)
{
    const struct heap_extent *extent = walk->extent;
    uint64_t start = extent->start + walk->walked, reach = 0, next = start + CHUNK_ALIGNMENT;
    for (; next < extent->top && next != reach; next += CHUNK_ALIGNMENT) {
        struct chunk_header header;
        if (!reader_read(reader, next, &header, sizeof(header)))
            next = extent->top - CHUNK_ALIGNMENT;
        else if (starts_run(extent, reader, next, CONVINCING_RUN))
            reach = max_u64(reach, next + chunk_size(header));
    }
    vector_push(&walk->damage, (struct range){start, next});
    set_bit(walk->starts, walk->walked);
    walk->walked = next - extent->start;
}

static inline void note_chunk(struct heap_walk *walk, uint64_t chunk, bool is_free)
{
    set_bit(walk->starts, chunk - walk->extent->start);
    if (is_free)
        set_bit(walk->free, chunk - walk->extent->start);
}

// The first preview that ends after a chunk, or NULL. Chunks must be asked for in rising order.
static const struct preview *preview_from(struct heap_walk *walk, uint64_t chunk)
{
    while (walk->preview_count > 0 && walk->previews->last <= chunk) {
        walk->previews++;
        walk->preview_count--;
    }
    return walk->preview_count > 0 ? walk->previews : NULL;
}

// If the chunk is one of the preview's, all that follow it there are right. A preview that starts
// from a false header soon falls in with the true ones.
static bool adopt(struct heap_walk *walk, const struct preview *preview, uint64_t chunk)
{
    size_t low = preview_index_of(preview, chunk);
    if (previewed_chunk(preview, low) != chunk)
        return false;
    for (size_t i = low; i < preview->chunk_count; i++)
        note_chunk(walk, previewed_chunk(preview, i), preview->chunks[i] & PREVIEW_FREE);
    return true;
}

// Takes one step, and then as many more as a preview allows.
static bool advance(struct heap_walk *walk, struct reader *reader, uint64_t *chunk,
                    struct chunk_header *header, uint64_t *pages)
{
    uint64_t size = chunk_size(*header), next = *chunk + size;
    const struct preview *preview = preview_from(walk, next);
    bool was_free;
    if (preview && preview->first == next)
        *header = preview->first_header;
    else if (!reader_read(reader, next, header, sizeof(*header)))
        return false;
    else
        *pages -= next / PAGE_BYTES != *chunk / PAGE_BYTES;
    if (!can_follow(walk->extent, size, next, *header, &was_free))
        return false;
    note_chunk(walk, *chunk, was_free);
    *chunk = next;
    if (preview && preview->first <= next && adopt(walk, preview, next)) {
        *chunk = preview->last;
        *header = preview->last_header;
    }
    return true;
}

static void walk_past(struct heap_walk *walk, struct reader *reader, uint64_t address,
                      uint64_t *pages)
{
    const struct heap_extent *extent = walk->extent;
    for (uint64_t chunk; (chunk = extent->start + walk->walked) <= address && *pages > 0;) {
        bool is_sound = walk->has_header || read_header(extent, reader, chunk, &walk->header);
        while (is_sound && chunk <= address && *pages > 0)
            is_sound = advance(walk, reader, &chunk, &walk->header, pages);
        walk->walked = chunk - extent->start;
        walk->has_header = is_sound;
        if (!is_sound)
            skip_damage(walk, reader);
    }
}

bool heap_walk_to(struct heap_walk *walk, struct reader *reader, uint64_t address, uint64_t *pages,
                  struct chunk *out)
{
    const struct heap_extent *extent = walk->extent;
    if (!walk->starts) {
        size_t words = (extent->top - extent->start) / CHUNK_ALIGNMENT / 64 + 1;
        walk->starts = must_allocate(words, sizeof(uint64_t));
        walk->free = must_allocate(words, sizeof(uint64_t));
    }
    walk_past(walk, reader, address, pages);
    if (address - extent->start >= walk->walked)
        return false;
    const struct range *damage = vector_floor(&walk->damage, start, address);
    if (damage && address < damage->end) {
        *out = (struct chunk){HEAP_UNKNOWN, *damage};
        return true;
    }

    uint64_t slot = (address - extent->start) / CHUNK_ALIGNMENT, index = slot / 64;
    uint64_t up_to_slot = UINT64_MAX >> (63 - slot % 64), bits = walk->starts[index] & up_to_slot;
    while (!bits)
        bits = walk->starts[--index];
    uint64_t start = (index * 64 + 63 - (uint64_t)__builtin_clzll(bits)) * CHUNK_ALIGNMENT;

    uint64_t last_index = walk->walked / CHUNK_ALIGNMENT / 64;
    for (index = slot / 64, bits = walk->starts[index] & ~up_to_slot; !bits && index < last_index;)
        bits = walk->starts[++index];
    uint64_t end =
        bits ? (index * 64 + (uint64_t)__builtin_ctzll(bits)) * CHUNK_ALIGNMENT : walk->walked;
    *out = (struct chunk){has_bit(walk->free, start) ? HEAP_FREE : HEAP_ALLOCATED,
                          {extent->start + start, extent->start + end}};
    return true;
}
