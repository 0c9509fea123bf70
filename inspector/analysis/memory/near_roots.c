#include "analysis/memory/near_roots.h"

#include "base/map.h"

enum {
    FEWEST_FRAMES = 10000, // with fewer, the scan has little to do
    BYTES_PER_FRAME = 32,  // enough for a few tables with a word for each
    LOOKUP_LIMIT = 20000,  // of other pointers, which may each cost a read
    WORDS_AT_ONCE = 4096,
    NEIGHBOURS = 8, // the next pointer in a table is often to a frame just after the last
};

struct search {
    struct inspection *inspection;
    const struct stacks *stacks;
    const struct span_vector *frames;
    const struct span *last;
    struct range_vector pending;
    struct map seen;
    size_t lookups;
};

static const struct span *frame_at(struct search *search, uint64_t address)
{
    const struct span *end = search->frames->items + search->frames->count, *span = search->last;
    if (address < search->frames->items[0].start || address >= end[-1].start + end[-1].size)
        return NULL;
    if (address >= span->start && end - span > NEIGHBOURS && address < span[NEIGHBOURS].start)
        span += count_up_to(span, NEIGHBOURS, sizeof(*span), 0, address) - 1;
    else
        span = vector_floor(search->frames, start, address);
    search->last = span;
    return address - span->start < span->size ? span : NULL;
}

// A block with a frame in it is left to the scan, which knows what such a block's pointers mean.
static void follow(struct search *search, uint64_t address)
{
    const struct region *region = target_region_at(search->inspection->target, address);
    if (!region || !region->writable || search->lookups++ >= LOOKUP_LIMIT)
        return;
    struct heap_block block = heap_block_at(search->inspection->heap, address);
    const struct span *frame = vector_floor(search->frames, start, block.start + block.size - 1);
    if (block.status == HEAP_ALLOCATED && !(frame && frame->start >= block.start) &&
        map_add(&search->seen, block.start))
        vector_push(&search->pending, (struct range){block.start, block.start + block.size});
}

static void add_roots(struct search *search)
{
    struct target *target = search->inspection->target;
    vector_each (region, &target->regions) {
        const struct module *module = target_module_at(target, region->start);
        if (region->writable && module && (module == target->program || !module_is_runtime(module)))
            vector_push(&search->pending,
                        (struct range){region->start,
                                       min_u64(region->end, align_up(module->end, WORD_SIZE))});
    }
    vector_each (frame, &search->stacks->frames)
        vector_push(&search->pending, frame->range);
    vector_each (value, &search->stacks->register_values)
        follow(search, *value);
}

void find_frames_near_roots(struct inspection *inspection, const struct stacks *stacks,
                            const struct span_vector *frames,
                            void (*reach)(void *context, uint32_t node), void *context)
{
    if (frames->count < FEWEST_FRAMES)
        return;
    struct target *target = inspection->target;
    struct search search = {inspection, stacks, frames, frames->items};
    add_roots(&search);
    heap_find_own_pointers(inspection->heap);
    uint64_t budget = frames->count * BYTES_PER_FRAME, words[WORDS_AT_ONCE];
    for (size_t next = 0; next < search.pending.count; next++) {
        struct range range = search.pending.items[next];
        if (range.end - range.start > budget)
            continue;
        budget -= range.end - range.start;
        target_note(target, range);
        for (uint64_t at = range.start; at < range.end; at += sizeof(words)) {
            size_t count =
                target_read_block(target, at, words, min_u64(sizeof(words), range.end - at)) /
                WORD_SIZE;
            for (size_t i = 0; i < count; i++) {
                const struct span *frame = frame_at(&search, words[i]);
                if (!frame)
                    follow(&search, words[i]);
                else if (!heap_is_own_pointer(inspection->heap, target->reader, at + i * WORD_SIZE,
                                              words[i]))
                    reach(context, frame->node);
            }
        }
    }
    vector_deinit(&search.pending);
    map_deinit(&search.seen);
}
