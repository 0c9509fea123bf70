#include "snapshot/frame_table.h"

#include <string.h>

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

void frame_table_insert(struct frame_table *table, const struct coroutine *coroutine)
{
    struct coroutine_vector *frames = &table->frames;
    size_t index =
        count_up_to(frames->items, frames->count, sizeof(*coroutine), 0, coroutine->address);
    if (index > 0 && frames->items[index - 1].address == coroutine->address) {
        frames->items[index - 1] = *coroutine;
        return;
    }
    vector_reserve(frames, 1);
    struct coroutine *slot = &frames->items[index];
    memmove(slot + 1, slot, (frames->count++ - index) * sizeof(*slot));
    *slot = *coroutine;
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
