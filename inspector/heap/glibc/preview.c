#include "heap/glibc/preview.h"

enum {
    SEARCH_REACH = 32 * KIB,
    SHORTEST_RUN = 4, // a preview that starts from a false header is right after this many
    FAILED_STEP_LIMIT = 4096,
    NEARBY_CHUNKS = 16,
};

// Follows the chunks from `first` to the block's end. Counts the steps, even if it fails.
static bool follow_run(const struct heap_extent *extent, struct reader *reader, uint64_t end,
                       struct preview *preview)
{
    uint64_t chunk = preview->first;
    struct chunk_header header;
    preview->chunk_count = 0;
    if (!read_header(extent, reader, chunk, &header))
        return false;
    preview->first_header = header;
    while (chunk + chunk_size(header) < end) {
        uint16_t place = (uint16_t)((chunk - preview->first) / CHUNK_ALIGNMENT);
        bool was_free;
        if (!step(extent, reader, &chunk, &header, &was_free))
            return false;
        preview->chunks[preview->chunk_count++] = place | (was_free ? PREVIEW_FREE : 0);
    }
    preview->last = chunk;
    preview->last_header = header;
    return preview->chunk_count >= SHORTEST_RUN;
}

bool preview_block(const struct heap_extent *extent, struct reader *reader, struct range block,
                   struct preview *out)
{
    uint64_t start = align_up(max_u64(block.start, extent->start), CHUNK_ALIGNMENT);
    uint64_t end = min_u64(min_u64(block.end, extent->top), start + PREVIEW_LIMIT);
    uint16_t chunks[PREVIEW_LIMIT / CHUNK_MINIMUM + 1];
    struct preview preview = {.first = start, .chunks = chunks};
    for (size_t steps = 0;
         preview.first < min_u64(end, start + SEARCH_REACH) && steps < FAILED_STEP_LIMIT;
         preview.first += CHUNK_ALIGNMENT, steps += preview.chunk_count) {
        if (follow_run(extent, reader, end, &preview)) {
            *out = preview;
            out->chunks = memcpy(must_resize(NULL, preview.chunk_count, sizeof(*chunks)), chunks,
                                 preview.chunk_count * sizeof(*chunks));
            return true;
        }
    }
    return false;
}

size_t preview_index_of(const struct preview *preview, uint64_t address)
{
    size_t low = 0;
    for (size_t high = preview->chunk_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(previewed_chunk(preview, middle) <= address ? &low : &high) = middle;
    }
    return low;
}

// Frames are asked for in rising order, so the answer is often just after the last one.
static size_t index_near(const struct preview *preview, size_t index, uint64_t address)
{
    size_t end = min_u64(index + NEARBY_CHUNKS, preview->chunk_count);
    for (; index < end && previewed_chunk(preview, index) <= address; index++)
        if (address < previewed_chunk(preview, index + 1))
            return index;
    return preview_index_of(preview, address);
}

struct chunk previews_chunk_at(struct preview_vector *previews, uint64_t address)
{
    const struct preview *preview =
        previews->recent < previews->count ? &previews->items[previews->recent] : NULL;
    if (!preview || !range_holds((struct range){preview->first, preview->last}, address))
        preview = vector_floor(previews, first, address);
    if (!preview || address >= preview->last)
        return (struct chunk){HEAP_UNKNOWN};
    previews->recent = preview - previews->items;
    size_t index = previews->recent_chunk = index_near(preview, previews->recent_chunk, address);
    if (index < SHORTEST_RUN)
        return (struct chunk){HEAP_UNKNOWN};
    return (struct chunk){preview->chunks[index] & PREVIEW_FREE ? HEAP_FREE : HEAP_ALLOCATED,
                          {previewed_chunk(preview, index), previewed_chunk(preview, index + 1)}};
}
