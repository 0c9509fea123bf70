#include "snapshot/frame_table.h"

enum {
    HOLDER_REACH = 256 * KIB, // how far back an embedded frame's holder is looked for
    SAMPLE_INTERVAL = 16,
    NEIGHBOURS = 4,
};

void frame_table_deinit(struct frame_table *table)
{
    vector_deinit(&table->frames);
    vector_deinit(&table->samples);
}

static void index_from(struct frame_table *table, size_t first)
{
    table->samples.count = first / SAMPLE_INTERVAL;
    for (size_t i = align_down(first, SAMPLE_INTERVAL); i < table->frames.count;
         i += SAMPLE_INTERVAL)
        vector_push(&table->samples, address_order(table->frames.items[i].address));
}

void frame_table_index(struct frame_table *table)
{
    index_from(table, 0);
}

void frame_table_compact(struct frame_table *table, uint32_t first)
{
    struct coroutine *frames = table->frames.items;
    size_t kept = first;
    for (size_t i = first, count = table->frames.count; i < count; i++)
        if (frames[i].point)
            frames[kept++] = frames[i];
    table->frames.count = kept;
    index_from(table, first);
}

static uint64_t order_of(const struct coroutine *frame)
{
    return address_order(frame->address);
}

// Replaces what it can, and leaves the new frames in `more`, sorted.
static void replace_known(struct coroutine_vector *frames, struct coroutine_vector *more)
{
    vector_sort(more, compare_leading_address);
    size_t kept = 0;
    vector_each (frame, more) {
        struct coroutine *known = frames->count == 0
                                      ? NULL
                                      : bsearch(frame, frames->items, frames->count, sizeof(*frame),
                                                compare_leading_address);
        if (known)
            *known = *frame;
        else if (kept == 0 || more->items[kept - 1].address != frame->address)
            more->items[kept++] = *frame;
    }
    more->count = kept;
}

bool frames_merge(struct coroutine_vector *frames, struct coroutine_vector *more)
{
    replace_known(frames, more);
    if (more->count == 0)
        return false;
    vector_reserve(frames, more->count);
    // From the back, so that nothing is overwritten before it has moved.
    size_t old = frames->count, slot = frames->count += more->count;
    while (more->count > 0) {
        bool takes_old = old > 0 && order_of(&frames->items[old - 1]) > order_of(vector_last(more));
        frames->items[--slot] = takes_old ? frames->items[--old] : more->items[--more->count];
    }
    return true;
}

void frame_table_merge(struct frame_table *table, struct coroutine_vector *more)
{
    if (frames_merge(&table->frames, more))
        frame_table_index(table);
}

uint32_t frame_table_floor(const struct frame_table *table, uint64_t address)
{
    uint64_t order = address_order(address);
    // Callers often ask for addresses that are close together. Any thread may ask.
    static _Thread_local size_t recent;
    const uint64_t *known = table->samples.items;
    size_t samples = recent;
    if (samples == 0 || samples >= table->samples.count || order < known[samples - 1] ||
        order >= known[samples])
        recent = samples = count_up_to(known, table->samples.count, sizeof(*known), 0, order);
    if (samples == 0)
        return NO_COROUTINE;
    size_t first = (samples - 1) * SAMPLE_INTERVAL, below = 0;
    size_t end = min_u64(first + SAMPLE_INTERVAL, table->frames.count);
    // With no branch to wait for, the cache misses overlap.
    for (size_t i = first + 1; i < end; i++)
        below += order_of(&table->frames.items[i]) <= order;
    return (uint32_t)(first + below);
}

uint32_t frame_table_find(const struct frame_table *table, uint64_t address, uint32_t near)
{
    const struct coroutine *frames = table->frames.items;
    size_t count = table->frames.count;
    uint64_t order = address_order(address);
    if (count == 0 || order < order_of(frames) || order > order_of(&frames[count - 1]))
        return NO_COROUTINE;
    for (unsigned step = 0; step < NEIGHBOURS && near < count; step++) {
        if (frames[near].address == address)
            return near;
        if (order_of(&frames[near]) < order && order_of(&frames[near + 1]) > order)
            return NO_COROUTINE;
        near = order_of(&frames[near]) < order ? near + 1 : near - 1;
    }
    uint32_t index = frame_table_floor(table, address);
    return index != NO_COROUTINE && frames[index].address == address ? index : NO_COROUTINE;
}

uint32_t frame_table_holder(const struct frame_table *table, uint64_t address)
{
    for (uint32_t i = frame_table_floor(table, address_with_suffix(address, SUFFIX_LIMIT));
         i != NO_COROUTINE; i--) {
        const struct coroutine *coroutine = &table->frames.items[i];
        if (!coroutine->point)
            continue;
        uint64_t offset = address - coroutine_start(coroutine);
        if (offset == 0 || offset < coroutine->point->type->size)
            return i;
        // Only a frame with no allocation of its own can lie inside an earlier one.
        if (!(coroutine->flags & COROUTINE_EMBEDDED) || offset >= HOLDER_REACH)
            break;
    }
    return NO_COROUTINE;
}
