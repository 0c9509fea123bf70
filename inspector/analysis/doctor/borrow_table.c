#include "analysis/doctor/borrow_table.h"

#include "snapshot/frame_table.h"
#include "snapshot/scan.h"

enum {
    MANY_FRAMES = 10000,
    // Frames that are closer than this are read together with all that lies between them.
    NEARBY = 16 * KIB,
};

static bool surely_rests(const struct coroutine *frame)
{
    return (frame->state == COROUTINE_SUSPENDED || frame->state == COROUTINE_UNSTARTED) &&
           !(frame->flags & COROUTINE_STATE_INFERRED) && !coroutine_is_stackful(frame);
}

const struct point_borrows *borrow_table_at(const struct borrow_table *table, uint32_t frame)
{
    const struct coroutine *coroutine = &table->snapshot->coroutines[frame];
    return surely_rests(coroutine) ? map_get(&table->by_point, (uintptr_t)coroutine->point) : NULL;
}

static uint64_t read_address(const struct borrow_table *table, struct reader *reader,
                             uint32_t frame, const struct point_borrows *point, size_t number)
{
    const struct borrow *borrow = &point->borrows.items[number];
    if (borrow->is_in_frame)
        return borrow_address(reader, borrow, coroutine_start(&table->snapshot->coroutines[frame]));
    return frame == point->frame ? borrow->value : 0;
}

uint64_t borrow_table_address(const struct borrow_table *table, uint32_t frame,
                              const struct point_borrows *point, size_t number)
{
    return table->firsts
               ? table->addresses[table->firsts[frame] + number]
               : read_address(table, table->inspection->target->reader, frame, point, number);
}

static void read_block(void *context, const struct scan_block *block)
{
    const struct borrow_table *table = context;
    const struct snapshot *snapshot = table->snapshot;
    struct range range = scan_block_range(block);
    heap_preview(table->inspection->heap, block->reader, range, NULL);
    uint32_t before = frame_table_floor(snapshot->table, range.start - 1);
    for (uint32_t i = before == NO_COROUTINE ? 0 : before + 1;
         i < snapshot->count && coroutine_start(&snapshot->coroutines[i]) < range.end; i++) {
        size_t count = table->firsts[i + 1] - table->firsts[i];
        const struct point_borrows *point = count ? borrow_table_at(table, i) : NULL;
        for (size_t k = 0; point && k < count; k++)
            table->addresses[table->firsts[i] + k] =
                read_address(table, block->reader, i, point, k);
    }
}

void borrow_table_init(struct borrow_table *table, struct forecaster *forecaster,
                       const struct snapshot *snapshot, struct arena *arena)
{
    struct inspection *inspection = forecaster->inspection;
    *table = (struct borrow_table){inspection, snapshot};
    SCOPED_FREE uint32_t *firsts = must_allocate(snapshot->count + 1, sizeof(*firsts));
    SCOPED(vector_deinit) struct range_vector places = {0};
    uint64_t total = 0;
    for (uint32_t i = 0; i < snapshot->count; firsts[++i] = total) {
        const struct coroutine *frame = &snapshot->coroutines[i];
        if (!surely_rests(frame))
            continue;
        struct point_borrows *point = map_get(&table->by_point, (uintptr_t)frame->point);
        if (!point) {
            point = ARENA_NEW(arena, struct point_borrows);
            *point = (struct point_borrows){find_borrows(forecaster, frame, NULL, arena), i};
            map_insert(&table->by_point, (uintptr_t)frame->point)->pointer = point;
        }
        if (point->borrows.count == 0)
            continue;
        total += point->borrows.count;
        uint64_t start = align_down(coroutine_start(frame), PAGE_BYTES);
        if (places.count > 0 && start <= vector_last(&places)->end + NEARBY)
            vector_last(&places)->end = start + PAGE_BYTES;
        else
            vector_push(&places, (struct range){start, start + PAGE_BYTES});
    }
    // A live process that is read only in part stands still for each byte that is asked for.
    if (total < MANY_FRAMES || total > UINT32_MAX || inspection->target->is_rehearsing ||
        inspection->target->is_searched_in_part)
        return;
    table->firsts = firsts;
    firsts = NULL;
    table->addresses = must_allocate(total, sizeof(*table->addresses));
    heap_begin_previews(inspection->heap);
    scan_memory(inspection->target, &(struct scan){.within = &places,
                                                   .purpose = "reading the frames' pointers",
                                                   .visit = read_block,
                                                   .context = table});
    heap_end_previews(inspection->heap);
}

void borrow_table_deinit(struct borrow_table *table)
{
    map_deinit(&table->by_point);
    free(table->firsts);
    free(table->addresses);
}
