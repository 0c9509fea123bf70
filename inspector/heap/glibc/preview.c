#include "heap/glibc/preview.h"

enum {
    SEARCH_REACH = 32 * KIB,
    FAILED_STEP_LIMIT = 4096,
};

static struct chunk_header header_in(const uint64_t *words, uint64_t offset)
{
    return (struct chunk_header){words[offset / WORD_SIZE], words[offset / WORD_SIZE + 1]};
}

// Follows the chunks from `first`, whose words are given, to the block's end. Counts the steps,
// even if it fails. Each step waits for the one before, so it does not go through a reader.
static bool follow_run(const struct heap_extent *extent, const uint64_t *words, uint64_t end,
                       struct preview *preview)
{
    uint64_t chunk = preview->first;
    struct chunk_header header = preview->first_header = header_in(words, 0);
    preview->chunk_count = 0;
    if (!is_plausible(extent, chunk, header))
        return false;
    for (uint64_t size; chunk + (size = chunk_size(header)) < end; chunk += size) {
        uint16_t place = (uint16_t)((chunk - preview->first) / CHUNK_ALIGNMENT);
        bool was_free;
        header = header_in(words, chunk + size - preview->first);
        if (!can_follow(extent, size, chunk + size, header, &was_free))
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
    const uint64_t *words;
    uint64_t end = start + min_u64(reader_view(reader, start, &words), PREVIEW_LIMIT);
    end = align_down(min_u64(min_u64(block.end, extent->top), end), CHUNK_ALIGNMENT);
    uint16_t chunks[PREVIEW_LIMIT / CHUNK_MINIMUM + 1];
    struct preview preview = {.first = start, .chunks = chunks};
    for (size_t steps = 0;
         preview.first < min_u64(end, start + SEARCH_REACH) && steps < FAILED_STEP_LIMIT;
         preview.first += CHUNK_ALIGNMENT, steps += preview.chunk_count) {
        if (follow_run(extent, words + (preview.first - start) / WORD_SIZE, end, &preview)) {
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

// Whether the chunks of one preview run on into those of the next.
static bool are_joined(const struct preview *first, const struct preview *next)
{
    return preview_end(first) == next->first;
}

struct chunk previews_chunk_at(struct preview_vector *previews, uint64_t address)
{
    const struct preview *preview =
        previews->recent < previews->count ? &previews->items[previews->recent] : NULL;
    if (!preview || !range_holds((struct range){preview->first, preview->last}, address))
        preview = vector_floor(previews, first, address);
    if (!preview)
        return (struct chunk){HEAP_UNKNOWN};
    previews->recent = preview - previews->items;
    if (address < preview->last)
        return preview_chunk_at(preview, address,
                                previews->recent > 0 && are_joined(preview - 1, preview),
                                &previews->recent_chunk);
    const struct preview *next = preview + 1;
    return preview != vector_last(previews) && are_joined(preview, next) &&
                   next->first_header.size_and_flags & CHUNK_PREVIOUS_IN_USE
               ? (struct chunk){HEAP_ALLOCATED, {preview->last, next->first}}
               : (struct chunk){HEAP_UNKNOWN};
}
