#include "base/progress.h"
#include "command/filter.h"
#include "report/list_report.h"

// Each task is read once, for the first of its coroutines that is listed.
struct task_reader {
    const struct snapshot *snapshot;
    uint32_t *roots;
    uint32_t *tasks; // by root: 0 if not read yet, NO_TASK, or else the index plus one
};

static uint32_t task_of(struct task_reader *reader, uint32_t index, struct arena *arena,
                        struct listing *listing)
{
    uint32_t root = reader->roots[index], *task = &reader->tasks[root];
    if (*task == 0) {
        struct task_info info;
        bool is_task = coroutine_task(&reader->snapshot->coroutines[root], arena, &info);
        if (is_task)
            vector_push(&listing->tasks, info);
        *task = is_task ? (uint32_t)listing->tasks.count : NO_TASK;
    }
    return *task == NO_TASK ? NO_TASK : *task - 1;
}

static void gather(struct call *call, struct filter *filter, struct listing *listing)
{
    const struct snapshot *snapshot = inspection_snapshot(call->inspection);
    struct task_reader reader = {snapshot, snapshot_roots(snapshot),
                                 must_allocate(snapshot->count, sizeof(uint32_t))};
    for (uint32_t i = 0; i < snapshot->count; i++) {
        if (filter_passes(filter, &snapshot->coroutines[i]))
            vector_push(&listing->coroutines,
                        (struct listed_coroutine){i, task_of(&reader, i, &call->arena, listing)});
        progress_step("listing coroutines", i, snapshot->count);
    }
    free(reader.roots);
    free(reader.tasks);
}

static struct error *run(struct call *call)
{
    SCOPED(filter_deinit) struct filter filter;
    TRY(filter_init(&filter, call));
    struct listing listing = {0};
    gather(call, &filter, &listing);
    call_release_target(call);

    uint32_t total = inspection_snapshot(call->inspection)->count;
    if (call->json) {
        struct json json = json_begin_answer(call->output);
        json_put_listing(&json, call->inspection, &listing);
        json_end_answer(&json);
    } else if (listing.coroutines.count > 0) {
        print_listing(call->output, call->inspection, &listing);
    } else if (total > 0) {
        output_format(call->output, "No coroutine matches, of %u.\n", total);
    } else {
        output_string(call->output, "No coroutines.\n");
    }
    vector_deinit(&listing.coroutines);
    vector_deinit(&listing.tasks);
    return NULL;
}

const struct verb list_verb = {
    .name = "list",
    .summary = "list the coroutines that exist",
    .details = "A state that ends in '?' is inferred: the frame may already have been destroyed.",
    .examples = "coro list -c core\n"
                "coro list -p 4211 --function checkout --state suspended\n"
                "coro list -c core --file orders.c:120 --json",
    .options = (const struct option_spec[]){FILTER_OPTIONS, {0}},
    .run = run,
};
