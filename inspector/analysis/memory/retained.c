#include "analysis/memory/retained.h"

#include "analysis/memory/heap_graph.h"
#include "base/progress.h"

enum {
    GRANULE = 8,            // no two blocks start closer together
    GRANULES_PER_PAGE = 32, // small, since a heap of large blocks has few starts in each
    NOBODY = 0,
    PROGRAM = UINT16_MAX,
    SHARED = PROGRAM - 1,
    // Groups from here on, which are the smallest, are taken for one that is shared.
    GROUP_LIMIT = SHARED - 1,
};

struct marking {
    struct heap_graph graph;
    struct map pages; // for each page in which a block starts, the keeper of each: a group plus one
    struct arena arena;
    struct heap_share *shares;
    uint32_t group_count;
    struct pointer_vector pending;
};

static uint16_t *keeper_of(struct marking *marking, uint64_t block)
{
    struct map_entry *page = map_insert(&marking->pages, block / GRANULE / GRANULES_PER_PAGE);
    if (!page->pointer)
        page->pointer = arena_allocate(&marking->arena, GRANULES_PER_PAGE, sizeof(uint16_t));
    return (uint16_t *)page->pointer + block / GRANULE % GRANULES_PER_PAGE;
}

static void count(struct marking *marking, uint16_t keeper, struct range block, int sign)
{
    if (keeper == NOBODY || keeper == PROGRAM)
        return;
    struct heap_share *share =
        &marking->shares[keeper == SHARED ? marking->group_count : keeper - 1U];
    share->bytes += sign * (block.end - block.start);
    share->blocks += sign;
}

// Follows the pending pointers as far as the next frames. A block changes its keeper twice at most.
static void spread(struct marking *marking, uint16_t keeper)
{
    SCOPED(vector_deinit) struct pointer_vector shared = {0};
    while (marking->pending.count > 0) {
        struct heap_object object;
        if (!heap_graph_object_at(
                &marking->graph, marking->pending.items[--marking->pending.count].value, &object) ||
            object.frame != NO_COROUTINE)
            continue;
        uint16_t *current = keeper_of(marking, object.range.start);
        if (*current == keeper || *current >= SHARED)
            continue;
        if (*current != NOBODY && keeper != SHARED) {
            vector_push(&shared, (struct pointer){.value = object.range.start});
            continue;
        }
        count(marking, *current, object.range, -1);
        count(marking, *current = keeper, object.range, 1);
        heap_graph_pointers_of(&marking->graph, object, &marking->pending);
    }
    vector_each (pointer, &shared)
        vector_push(&marking->pending, *pointer);
    if (shared.count > 0)
        spread(marking, SHARED);
}

static void mark_from_frames(struct marking *marking, const uint32_t *group_of, bool are_grouped)
{
    const struct snapshot *snapshot = marking->graph.snapshot;
    uint64_t end = 0;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        struct heap_object object;
        uint64_t start = coroutine_start(&snapshot->coroutines[i]);
        progress_step("measuring the heap", i, snapshot->count);
        if ((group_of[i] != NO_COROUTINE) != are_grouped || start < end ||
            !heap_graph_object_at(&marking->graph, start, &object) || object.frame != i)
            continue;
        end = object.range.end;
        heap_graph_pointers_of(&marking->graph, object, &marking->pending);
        spread(marking, !are_grouped                ? PROGRAM
                        : group_of[i] < GROUP_LIMIT ? group_of[i] + 1
                                                    : SHARED);
    }
}

void measure_retained_heap(struct inspection *inspection, const uint32_t *group_of,
                           uint32_t group_count, struct heap_share *out)
{
    struct marking marking = {.shares = out, .group_count = group_count};
    heap_graph_init(&marking.graph, inspection);
    heap_graph_roots(&marking.graph, &marking.pending);
    vector_each (value, &marking.graph.stacks.register_values)
        vector_push(&marking.pending, (struct pointer){.value = *value});
    spread(&marking, PROGRAM);
    mark_from_frames(&marking, group_of, false);
    mark_from_frames(&marking, group_of, true);
    heap_graph_deinit(&marking.graph);
    map_deinit(&marking.pages);
    arena_deinit(&marking.arena);
    vector_deinit(&marking.pending);
}
