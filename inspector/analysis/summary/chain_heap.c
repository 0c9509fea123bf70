#include "analysis/summary/chain_heap.h"

#include "analysis/edges.h"
#include "analysis/summary/groups.h"

static int compare_groups(const void *left, const void *right)
{
    const struct chain_heap_group *a = left, *b = right;
    return compare_u64(b->heap.bytes + b->frame_bytes, a->heap.bytes + a->frame_bytes)
               ?: compare_u64(a->innermost, b->innermost);
}

// A frame that has not started or has finished belongs with the one that awaits it.
static bool ends_chain(const struct snapshot *snapshot, uint32_t index)
{
    enum coroutine_state state = snapshot->coroutines[index].state;
    return !(snapshot->marks[index] & (SNAPSHOT_HAS_CHILD | SNAPSHOT_LEFT_OUT)) &&
           (state == COROUTINE_SUSPENDED || state == COROUTINE_RUNNING ||
            snapshot->parents[index] == NO_COROUTINE);
}

// A frame that awaits several chains goes with the first.
static uint32_t *gather_groups(struct chain_heap *heap, const struct snapshot *snapshot)
{
    SCOPED(chain_groups_deinit) struct chain_groups chains;
    chain_groups_init(&chains, snapshot);
    SCOPED_FREE uint32_t *group_of_path = allocate_no_nodes(chains.paths.count);
    uint32_t *group_of = allocate_no_nodes(snapshot->count);
    for (uint32_t i = 0; i < snapshot->count; i++) {
        if (!ends_chain(snapshot, i))
            continue;
        uint32_t *group = &group_of_path[chains.path_of[i]];
        if (*group == NO_NODE) {
            *group = (uint32_t)heap->count;
            vector_push(heap, (struct chain_heap_group){i});
        }
        heap->items[*group].chain_count++;
        for (uint32_t at = i; at != NO_COROUTINE && group_of[at] == NO_NODE;
             at = snapshot->parents[at])
            group_of[at] = *group;
    }
    uint64_t outer_end = 0;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *frame = &snapshot->coroutines[i];
        if (group_of[i] == NO_NODE && snapshot->parents[i] != NO_COROUTINE)
            group_of[i] = group_of[snapshot->parents[i]];
        if (group_of[i] != NO_NODE && coroutine_start(frame) >= outer_end)
            heap->items[group_of[i]].frame_bytes += frame->point->type->size;
        outer_end = max_u64(outer_end, coroutine_start(frame) + frame->point->type->size);
    }
    return group_of;
}

void chain_heap_init(struct chain_heap *heap, struct inspection *inspection)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    // What a rehearsal reads is read again in the pause, and this reads everything.
    if (snapshot->count == 0 || inspection->target->is_rehearsing ||
        !heap_is_readable(inspection->heap))
        return;
    SCOPED_FREE uint32_t *group_of = gather_groups(heap, snapshot);
    SCOPED_FREE struct heap_share *shares = must_allocate(heap->count + 1, sizeof(*shares));
    measure_retained_heap(inspection, group_of, (uint32_t)heap->count, shares);
    heap->is_known = true;
    heap->is_estimate = inspection->target->may_be_torn;
    heap->shared = shares[heap->count];
    heap->bytes = heap->shared.bytes;
    for (size_t i = 0; i < heap->count; i++) {
        heap->items[i].heap = shares[i];
        heap->bytes += shares[i].bytes;
    }
    vector_sort(heap, compare_groups);
}
