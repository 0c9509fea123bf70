#include "analysis/summary/stats.h"

#include "base/map.h"

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    return a->count != b->count ? compare_u64(b->count, a->count)
                                : compare_u64(a->sample, b->sample);
}

static int compare_functions(const void *left, const void *right)
{
    const struct function_stats *a = left, *b = right;
    if (a->bytes != b->bytes)
        return compare_u64(b->bytes, a->bytes);
    return compare_sites(a->sites.items, b->sites.items);
}

static int compare_frames(const void *left, const void *right)
{
    const struct function_stats *a = ((const struct large_frame *)left)->function;
    const struct function_stats *b = ((const struct large_frame *)right)->function;
    return a->type->size != b->type->size ? compare_u64(b->type->size, a->type->size)
                                          : compare_functions(a, b);
}

static int compare_members(const void *left, const void *right)
{
    const struct layout_member *a = left, *b = right;
    return a->size != b->size ? compare_u64(b->size, a->size) : compare_u64(a->offset, b->offset);
}

// Returns the index of each site's function.
static uint32_t *gather_functions(struct stats *stats, const struct snapshot *snapshot,
                                  const struct census *census)
{
    uint32_t *function_of = must_allocate(census->sites.count, sizeof(*function_of));
    SCOPED(map_deinit) struct map by_type = {0};
    vector_each (site, &census->sites) {
        if (site->count == 0)
            continue;
        stats->count += site->count;
        const struct coroutine *sample = &snapshot->coroutines[site->sample];
        const struct coroutine_type *type = sample->point->type;
        struct map_entry *entry = map_insert(&by_type, (uintptr_t)type);
        if (!entry->number) {
            vector_push(&stats->functions, (struct function_stats){.type = type});
            entry->number = stats->functions.count;
        }
        function_of[site - census->sites.items] = (uint32_t)entry->number - 1;
        struct function_stats *function = &stats->functions.items[entry->number - 1];
        vector_push(&function->sites, *site);
        function->count += site->count;
        function->bytes += site->count * type->size;
        stats->by_state[sample->state] += site->count;
        stats->inferred_count += site->inferred_count;
        stats->unsized_count += type->size ? 0 : site->count;
    }
    return function_of;
}

static void measure_frames(struct stats *stats, struct inspection *inspection,
                           const struct census *census, const uint32_t *function_of)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    uint64_t outer_end = 0;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        if (snapshot->marks[i] & SNAPSHOT_UNMATCHED)
            continue;
        const struct coroutine *coroutine = &snapshot->coroutines[i];
        struct function_stats *function = &stats->functions.items[function_of[census->site_of[i]]];
        if (coroutine_start(coroutine) < outer_end) {
            function->nested_count++;
        } else {
            stats->bytes += function->type->size;
            outer_end = coroutine_start(coroutine) + function->type->size;
        }
        struct stack_usage usage;
        if (tracer_stack_usage(inspection->tracer, coroutine, &usage)) {
            function->has_stacks = true;
            function->stack_used += usage.used;
            function->most_stack_used = max_u64(function->most_stack_used, usage.used);
        }
    }
}

static void find_largest(struct stats *stats, size_t limit)
{
    vector_each (function, &stats->functions)
        if (!function->has_stacks && function->type->size > 0)
            vector_push(&stats->largest, (struct large_frame){function});
    vector_sort(&stats->largest, compare_frames);
    stats->largest.count = min_u64(stats->largest.count, limit);
    vector_each (frame, &stats->largest) {
        struct coroutine_layout layout =
            coroutine_type_layout(frame->function->type, &stats->arena);
        struct layout_member *members =
            arena_copy(&stats->arena, layout.members, layout.member_count, sizeof(*members));
        qsort(members, layout.member_count, sizeof(*members), compare_members);
        frame->members = members;
        frame->member_count = layout.member_count;
    }
}

void stats_init(struct stats *stats, struct inspection *inspection, size_t limit)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    *stats = (struct stats){0};
    SCOPED(census_deinit) struct census census;
    census_init(&census, snapshot);
    SCOPED_FREE uint32_t *function_of = gather_functions(stats, snapshot, &census);
    measure_frames(stats, inspection, &census, function_of);
    vector_each (function, &stats->functions)
        vector_sort(&function->sites, compare_sites);
    vector_sort(&stats->functions, compare_functions);
    find_largest(stats, limit);
    stats->object_count = find_awaited_objects(snapshot, limit, &stats->arena, &stats->objects);
    find_object_holders(inspection, &stats->objects);
    chain_heap_init(&stats->heap, inspection);
}

void stats_deinit(struct stats *stats)
{
    vector_each (function, &stats->functions)
        vector_deinit(&function->sites);
    vector_deinit(&stats->functions);
    vector_deinit(&stats->largest);
    vector_deinit(&stats->heap);
    vector_deinit(&stats->objects);
    arena_deinit(&stats->arena);
}
