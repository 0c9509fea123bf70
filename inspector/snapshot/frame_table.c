#include "snapshot/frame_table.h"

enum {
    SAMPLE_INTERVAL = 16,
    NEIGHBOURS = 4,
};

void frame_table_deinit(struct frame_table *table)
{
    vector_deinit(&table->frames);
    vector_deinit(&table->samples);
}

void frame_table_index(struct frame_table *table)
{
    table->samples.count = 0;
    for (size_t i = 0; i < table->frames.count; i += SAMPLE_INTERVAL)
        vector_push(&table->samples, table->frames.items[i].address);
}

void frame_table_compact(struct frame_table *table)
{
    size_t kept = 0;
    vector_each (frame, &table->frames)
        if (frame->point)
            table->frames.items[kept++] = *frame;
    table->frames.count = kept;
    frame_table_index(table);
}

// Replaces what it can, and leaves the new frames in `more`, sorted.
static void replace_known(struct frame_table *table, struct coroutine_vector *more)
{
    vector_sort(more, compare_leading_u64);
    size_t kept = 0;
    vector_each (frame, more) {
        uint32_t index = frame_table_find(table, frame->address, NO_COROUTINE);
        if (index != NO_COROUTINE)
            table->frames.items[index] = *frame;
        else if (kept == 0 || more->items[kept - 1].address != frame->address)
            more->items[kept++] = *frame;
    }
    more->count = kept;
}

void frame_table_merge(struct frame_table *table, struct coroutine_vector *more)
{
    replace_known(table, more);
    if (more->count == 0)
        return;
    struct coroutine_vector *frames = &table->frames;
    vector_reserve(frames, more->count);
    // From the back, so that nothing is overwritten before it has moved.
    size_t old = frames->count, slot = frames->count += more->count;
    while (more->count > 0) {
        bool takes_old = old > 0 && frames->items[old - 1].address > vector_last(more)->address;
        frames->items[--slot] = takes_old ? frames->items[--old] : more->items[--more->count];
    }
    frame_table_index(table);
}

uint32_t frame_table_floor(const struct frame_table *table, uint64_t address)
{
    size_t samples =
        count_up_to(table->samples.items, table->samples.count, sizeof(uint64_t), 0, address);
    if (samples == 0)
        return NO_COROUTINE;
    size_t first = (samples - 1) * SAMPLE_INTERVAL, below = 0;
    size_t end = min_u64(first + SAMPLE_INTERVAL, table->frames.count);
    // With no branch to wait for, the cache misses overlap.
    for (size_t i = first + 1; i < end; i++)
        below += table->frames.items[i].address <= address;
    return (uint32_t)(first + below);
}

uint32_t frame_table_find(const struct frame_table *table, uint64_t address, uint32_t near)
{
    const struct coroutine *frames = table->frames.items;
    size_t count = table->frames.count;
    if (count == 0 || address < frames[0].address || address > frames[count - 1].address)
        return NO_COROUTINE;
    for (unsigned step = 0; step < NEIGHBOURS && near < count; step++) {
        if (frames[near].address == address)
            return near;
        if (frames[near].address < address && frames[near + 1].address > address)
            return NO_COROUTINE;
        near = frames[near].address < address ? near + 1 : near - 1;
    }
    uint32_t index = frame_table_floor(table, address);
    return index != NO_COROUTINE && frames[index].address == address ? index : NO_COROUTINE;
}
