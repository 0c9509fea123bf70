#include "analysis/memory/probably_dead.h"
#include "base/progress.h"
#include "command/filter.h"
#include "command/options.h"
#include "command/where.h"
#include "report/list_report.h"
#include "report/variable_report.h"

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

struct columns {
    VECTOR_OF(struct frame_query *);
};

static void columns_deinit(struct columns *columns)
{
    vector_each (query, columns)
        frame_query_destroy(*query);
    vector_deinit(columns);
}

static struct error *columns_init(struct columns *columns, struct call *call,
                                  struct listing *listing)
{
    listing->expressions = call_option_values(call, "print");
    for (const char *const *text = listing->expressions; *text; text++) {
        struct frame_query *query;
        TRY(frame_query_create(call->inspection, "--print", *text, &query));
        vector_push(columns, query);
    }
    listing->expression_count = columns->count;
    return NULL;
}

// They are put in words now, since a live process runs on before the list is printed.
static void add_values(struct call *call, const struct columns *columns,
                       const struct coroutine *coroutine, struct listing *listing)
{
    for (size_t i = 0; i < columns->count; i++) {
        struct outcome outcome = frame_query_value(columns->items[i], coroutine);
        struct output values = {
            .value_depth = call->output->value_depth, .is_held = true, .buffer = listing->values};
        if (call->json)
            json_put_outcome(&(struct json){&values}, call->inspection, listing->expressions[i],
                             &outcome);
        else
            format_outcome(call->inspection, &outcome, values.value_depth, &values.buffer);
        listing->values = values.buffer;
        text_append_char(&listing->values, '\0');
    }
}

static void gather(struct call *call, struct filter *filter, const struct where *where,
                   const struct columns *columns, struct listing *listing)
{
    const struct snapshot *snapshot = inspection_snapshot(call->inspection);
    struct task_reader reader = {snapshot, snapshot_task_roots(snapshot),
                                 must_allocate(snapshot->count, sizeof(uint32_t))};
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *coroutine = &snapshot->coroutines[i];
        if (filter_passes(filter, coroutine) &&
            (!where->query || frame_query_matches(where->query, coroutine))) {
            vector_push(&listing->coroutines,
                        (struct listed_coroutine){i, task_of(&reader, i, &call->arena, listing)});
            add_values(call, columns, coroutine, listing);
        }
        progress_step("listing coroutines", i, snapshot->count);
    }
    free(reader.roots);
    free(reader.tasks);
}

static void listing_deinit(struct listing *listing)
{
    vector_deinit(&listing->coroutines);
    vector_deinit(&listing->tasks);
    text_deinit(&listing->values);
}

static struct error *run(struct call *call)
{
    SCOPED(filter_deinit) struct filter filter;
    TRY(filter_init(&filter, call));
    SCOPED(where_deinit) struct where where;
    TRY(where_init(&where, call));
    SCOPED(listing_deinit) struct listing listing = {0};
    SCOPED(columns_deinit) struct columns columns = {0};
    TRY(columns_init(&columns, call, &listing));
    mark_probably_dead(call->inspection);
    gather(call, &filter, &where, &columns, &listing);
    TRY(where_review(&where, call));
    vector_each (query, &columns)
        TRY(frame_query_review(*query, "no listed frame has a"));
    call_release_target(call);

    uint32_t total = inspection_snapshot(call->inspection)->count;
    if (call->json) {
        struct json json = json_begin_answer(call->output);
        json_put_listing(&json, call->inspection, &listing);
        json_put_where(&json, &where);
        json_end_answer(&json);
    } else if (listing.coroutines.count > 0) {
        print_listing(call->output, call->inspection, &listing);
    } else if (where_print_if_none(&where, call->output)) {
        return NULL;
    } else if (total > 0) {
        output_format(call->output, "No coroutine matches, of %u.\n", total);
    } else {
        output_string(call->output, "No coroutines.\n");
    }
    return NULL;
}

const struct verb list_verb = {
    .name = "list",
    .summary = "list the coroutines that exist",
    .details = "A state that ends in '?' is inferred: the frame may already have been destroyed.",
    .examples = "coro list -c core\n"
                "coro list -p 4211 --function checkout --state suspended\n"
                "coro list -c core --where 'request.id == 4711' --print 'user->name'\n"
                "coro list -c core --file orders.c:120 --json",
    .options =
        (const struct option_spec[]){
            FILTER_OPTIONS,
            WHERE_OPTION("such frames"),
            {"print", 0, "EXPR", "add a column with this value; may be repeated"},
            DEPTH_OPTION,
            {0},
        },
    .run = run,
};
