#include "target/process/pause_plan.h"

#include "target/backend.h"
#include "target/process/procfs.h"

// Two cores copy this much in about 25 ms.
#define SMALL_PROCESS (256 * MIB)
// While the places are so few, their whole pages are read, since new frames are often there.
#define WHOLE_PAGES_LIMIT (16 * MIB)
// Reading one more range takes as long as copying this many bytes.
#define COST_OF_A_RANGE (2 * KIB)

void pause_plan_deinit(struct pause_plan *plan)
{
    vector_deinit(&plan->places);
    vector_deinit(&plan->data);
    vector_deinit(&plan->sleepers);
    *plan = (struct pause_plan){0};
}

void pause_plan_begin(struct pause_plan *plan, int folder)
{
    pause_plan_deinit(plan);
    SCOPED(vector_deinit) struct id_vector ids = {0};
    procfs_list_threads(folder, &ids);
    for (size_t i = 0; i < ids.count && !plan->has_run; i++) {
        struct task_status status = procfs_thread_status(folder, ids.items[i]);
        plan->has_run = status.state == 'R';
        if (!task_has_ended(&status))
            vector_push(&plan->sleepers, {ids.items[i], status.switches});
    }
}

// A thread that wakes either still runs, or has since gone to sleep or ended, which is counted.
void pause_plan_check_threads(struct pause_plan *plan, int folder, bool are_stopped)
{
    for (size_t i = 0; i < plan->sleepers.count && !plan->has_run; i++) {
        const struct sleeper *sleeper = &plan->sleepers.items[i];
        struct task_status status = procfs_thread_status(folder, sleeper->id);
        plan->has_run = status.state == 'R' || task_has_ended(&status) ||
                        status.switches > sleeper->switches + are_stopped;
    }
}

static uint64_t cost_of(const struct range_vector *ranges)
{
    return ranges_total_size(ranges->items, ranges->count) + ranges->count * COST_OF_A_RANGE;
}

bool pause_plan_prefers_whole(struct target *target)
{
    SCOPED(vector_deinit) struct range_vector data = {0}, places = {0};
    target_data_ranges(target, &data);
    if (target->options.full_pause || ranges_total_size(data.items, data.count) <= SMALL_PROCESS)
        return true;
    // With frames nearly everywhere, a whole copy is as quick, and exact.
    memory_set_ranges(&target->noted, MEMORY_PIECE, &places);
    return cost_of(&places) > cost_of(&data) / 4;
}

void pause_plan_keep_places(struct pause_plan *plan, struct target *target)
{
    target_data_ranges(target, &plan->data);
    plan->kind = PLAN_PLACES;
    memory_set_ranges(&target->noted, PAGE_BYTES, &plan->places);
    if (ranges_total_size(plan->places.items, plan->places.count) > WHOLE_PAGES_LIMIT) {
        plan->places.count = 0;
        memory_set_ranges(&target->noted, MEMORY_PIECE, &plan->places);
    }
}

static void append_if_mapped(const struct target *target, struct range range,
                             struct range_vector *out)
{
    while (range.start < range.end) {
        const struct region *region = target_region_at(target, range.start);
        uint64_t end =
            min_u64(range.end, region ? region->end : align_up(range.start + 1, PAGE_BYTES));
        if (region && region_may_hold_data(region))
            ranges_append(out, (struct range){range.start, end});
        range.start = end;
    }
}

void pause_plan_list_places(const struct pause_plan *plan, const struct target *target,
                            struct range_vector *out)
{
    SCOPED(vector_deinit) struct range_vector stacks = {0};
    target_stack_tops(target, &stacks);
    size_t next = 0;
    vector_each (place, &plan->places) {
        for (; next < stacks.count && stacks.items[next].start < place->start; next++)
            ranges_append(out, stacks.items[next]);
        append_if_mapped(target, *place, out);
    }
    for (; next < stacks.count; next++)
        ranges_append(out, stacks.items[next]);
}
