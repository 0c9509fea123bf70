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
    struct coroutine *frames = table->frames.items;
    size_t kept = 0;
    table->samples.count = 0;
    table->largest_frame = 0;
    for (size_t i = 0; i < table->frames.count; i++) {
        if (!frames[i].point)
            continue;
        if (kept % SAMPLE_INTERVAL == 0)
            vector_push(&table->samples, frames[i].address);
        table->largest_frame = max_u64(table->largest_frame, frames[i].point->type->size);
        if (kept != i)
            frames[kept] = frames[i];
        kept++;
    }
    table->frames.count = kept;
}

void frame_table_merge(struct frame_table *table, struct coroutine_vector *more)
{
    struct coroutine_vector *frames = &table->frames;
    vector_sort(more, compare_leading_u64);
    vector_reserve(frames, more->count);
    // From the back, so that nothing is overwritten before it has moved.
    size_t old = frames->count, slot = frames->count += more->count;
    for (size_t left = more->count; left > 0;) {
        bool takes_old = old > 0 && frames->items[old - 1].address > more->items[left - 1].address;
        frames->items[--slot] = takes_old ? frames->items[--old] : more->items[--left];
    }
    for (size_t i = max_u64(slot, 1); i < frames->count; i++)
        if (frames->items[i - 1].address == frames->items[i].address)
            frames->items[i - 1].point = NULL;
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
    for (unsigned step = 0; step < NEIGHBOURS && near < table->frames.count; step++) {
        if (frames[near].address == address)
            return near;
        near = frames[near].address < address ? near + 1 : near - 1;
    }
    uint32_t index = frame_table_floor(table, address);
    return index != NO_COROUTINE && frames[index].address == address ? index : NO_COROUTINE;
}
