#include "report/stats_report.h"

#include <inttypes.h>

#include "analysis/summary/groups.h"
#include "report/site_report.h"

enum {
    SHOWN_FRAME_LIMIT = 5,
    SHOWN_MEMBER_LIMIT = 4,
    LISTED_DEPTH_LIMIT = 32,
};

static const struct coroutine *coroutine_at(struct inspection *inspection, uint32_t index)
{
    return &inspection_snapshot(inspection)->coroutines[index];
}

static void print_heading(struct output *output, const char *heading)
{
    output_string(output, "\n");
    output_styled(output, STYLE_HEADING, heading);
    output_string(output, "\n");
}

static void print_totals(struct output *output, const struct stats *stats)
{
    static const enum coroutine_state order[] = {COROUTINE_SUSPENDED, COROUTINE_RUNNING,
                                                 COROUTINE_UNSTARTED, COROUTINE_FINISHED};
    SCOPED(text_deinit) struct text size = {0};
    format_size(stats->bytes, &size);
    output_format(output, "%" PRIu64 " coroutine%s in %s", stats->count, plural(stats->count),
                  size.chars);
    const char *separator = ": ";
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        if (stats->by_state[order[i]] == 0)
            continue;
        output_format(output, "%s%" PRIu64 " %s", separator, stats->by_state[order[i]],
                      coroutine_state_name(order[i]));
        separator = ", ";
    }
    output_string(output, ".\n");
    text_truncate(&size, 0);
    format_size(stats->heap.bytes, &size);
    if (stats->heap.bytes > 0)
        output_format(output, "They alone keep %s%s more of the heap alive.\n",
                      stats->heap.is_estimate ? "about " : "", size.chars);
    if (!stats->heap.is_known)
        output_string(
            output, "The heap that they keep alive is not counted: the allocator is not known.\n");
    if (stats->inferred_count > 0)
        output_format(output,
                      "The state of %" PRIu64 " is inferred: they may have been destroyed.\n",
                      stats->inferred_count);
    if (stats->unsized_count > 0)
        output_format(output, "The size of %" PRIu64 " is not known, and not counted.\n",
                      stats->unsized_count);
}

static void print_function_rows(struct output *output, struct inspection *inspection,
                                const struct function_stats *function, size_t limit)
{
    output_format(output, "%9" PRIu64 "  ", function->count);
    print_size_column(output, function->bytes);
    print_size_column(output, function->type->size);
    print_function(output, function->type->function);
    if (function->nested_count > 0)
        output_format(output, " (%" PRIu64 " inside other frames)", function->nested_count);
    output_string(output, "\n");
    for (size_t i = 0; i < min_u64(function->sites.count, limit); i++) {
        const struct site *site = &function->sites.items[i];
        output_format(output, "%9" PRIu32 "  ", site->count);
        print_size_column(output, site->count * function->type->size);
        output_spaces(output, SIZE_COLUMN_WIDTH + 4);
        print_site(output, inspection, coroutine_at(inspection, site->sample), site->count,
                   site->inferred_count);
        output_string(output, "\n");
    }
    if (function->sites.count > limit)
        output_format(output, "%37sand %zu more points\n", "", function->sites.count - limit);
}

static struct library_operation operation_of(struct inspection *inspection,
                                             const struct function_stats *function)
{
    return point_operation(coroutine_at(inspection, function->sites.items[0].sample)->point);
}

static bool has_users_function(struct inspection *inspection, const struct stats *stats)
{
    vector_each (function, &stats->functions)
        if (!operation_of(inspection, function).library)
            return true;
    return false;
}

// The frames of all the library functions that serve one operation.
struct library_row {
    uint64_t bytes, count;
    struct library_operation operation;
};

struct library_rows {
    VECTOR_OF(struct library_row);
    struct map indexes;
};

static void add_library_row(struct library_rows *rows, struct library_operation operation,
                            const struct function_stats *function)
{
    struct map_entry *entry = map_insert(&rows->indexes, operation_hash(operation));
    if (!entry->number) {
        vector_push(rows, (struct library_row){.operation = operation});
        entry->number = rows->count;
    }
    rows->items[entry->number - 1].count += function->count;
    rows->items[entry->number - 1].bytes += function->bytes;
}

static void print_library_rows(struct output *output, struct library_rows *rows, size_t limit)
{
    vector_sort(rows, compare_leading_u64);
    for (size_t i = 0; i < min_u64(rows->count, limit); i++) {
        const struct library_row *row = &rows->items[rows->count - 1 - i];
        output_format(output, "%9" PRIu64 "  ", row->count);
        print_size_column(output, row->bytes);
        output_spaces(output, SIZE_COLUMN_WIDTH + 2);
        print_operation(output, row->operation, row->count);
        output_string(output, "\n");
    }
}

// The user's come first.
static void print_functions(struct output *output, struct inspection *inspection,
                            const struct stats *stats, size_t limit, bool folds)
{
    SCOPED(vector_deinit) struct library_rows rows = {0};
    size_t count = 0;
    print_heading(output, "    COUNT       BYTES        EACH  FUNCTION, AND SUSPEND POINT");
    vector_each (function, &stats->functions) {
        struct library_operation operation = operation_of(inspection, function);
        if (folds && operation.library)
            add_library_row(&rows, operation, function);
        else if (count++ < limit)
            print_function_rows(output, inspection, function, limit);
    }
    print_library_rows(output, &rows, limit);
    map_deinit(&rows.indexes);
    size_t more = count - min_u64(count, limit) + rows.count - min_u64(rows.count, limit);
    if (more > 0)
        output_format(output, "and %zu more function%s; --top shows more\n", more, plural(more));
}

static void print_largest(struct output *output, const struct large_frame *frame)
{
    const struct coroutine_type *type = frame->function->type;
    print_size_column(output, type->size);
    print_function(output, type->function);
    output_string(output, "\n");
    for (size_t i = 0; i < min_u64(frame->member_count, SHOWN_MEMBER_LIMIT); i++) {
        const struct layout_member *member = &frame->members[i];
        // Members that are next to nothing explain nothing.
        if (i > 0 && member->size * 20 < type->size)
            break;
        SCOPED(text_deinit) struct text type_name = {0};
        if (member->type)
            name_shorten(type_spelling(member->type), &type_name);
        output_spaces(output, 4);
        print_size_column(output, member->size);
        output_styled(output, STYLE_VARIABLE, member->name ? member->name : "??");
        output_string(output, member->type ? ": " : "");
        output_styled(output, STYLE_PLAIN, text_string(&type_name));
        output_string(output, "\n");
    }
}

static void print_stacks(struct output *output, const struct stats *stats, size_t limit)
{
    size_t shown = 0;
    vector_each (function, &stats->functions) {
        if (!function->has_stacks || shown == limit)
            continue;
        if (shown++ == 0)
            print_heading(output, "   FIBERS    RESERVED        USED   MOST USED  FUNCTION");
        output_format(output, "%9" PRIu64 "  ", function->count);
        print_size_column(output, function->bytes);
        print_size_column(output, function->stack_used);
        print_size_column(output, function->most_stack_used);
        print_function(output, function->type->function);
        output_string(output, "\n");
    }
}

// A chain is known by its innermost frame of the user's.
static void print_chain(struct output *output, struct inspection *inspection, uint32_t innermost,
                        bool folds)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    print_coroutine(
        output, inspection,
        &snapshot->coroutines[folds ? snapshot_users_frame(snapshot, innermost) : innermost]);
}

static void print_object(struct output *output, struct inspection *inspection,
                         const struct awaited_object *object, bool folds)
{
    SCOPED(text_deinit) struct text name = {0};
    if (object->wait.description)
        text_append(&name, object->wait.description);
    else
        format_wait_object(inspection, wait_kind_name(object->wait.kind), object->wait.object,
                           &name);
    output_format(output, "%9" PRIu32 " wait%s on ", object->waiter_count,
                  object->waiter_count == 1 ? "s" : "");
    output_styled(output, STYLE_PLAIN, text_string(&name));
    output_format(output, "\n%10s%s ", "", object->waiter_count == 1 ? "waiter:" : "such as");
    print_chain(output, inspection, object->waiter, folds);
    if (object->holder != NO_COROUTINE) {
        output_format(output, "\n%10sholder: ", "");
        print_chain(output, inspection, object->holder, folds);
    }
    output_string(output, "\n");
}

static void print_objects(struct output *output, struct inspection *inspection,
                          const struct stats *stats, bool folds)
{
    if (stats->objects.count == 0)
        return;
    print_heading(output, "Objects with the most waiters");
    size_t shown = 0;
    vector_each (object, &stats->objects) {
        if (object->waiter_count == 1 && shown >= SHOWN_FRAME_LIMIT)
            break;
        print_object(output, inspection, object, folds);
        shown++;
    }
    if (stats->object_count > shown)
        output_format(output, "%10sand %zu more\n", "", stats->object_count - shown);
}

static void print_chain_heap(struct output *output, struct inspection *inspection,
                             const struct chain_heap *heap, size_t limit, bool folds)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    size_t shown = 0;
    if (heap->bytes > 0)
        print_heading(output, "   CHAINS      FRAMES   HEAP KEPT  SUCH AS");
    vector_each (group, heap) {
        if (group->heap.bytes == 0 || shown++ >= limit)
            continue;
        output_format(output, "%9" PRIu64 "  ", group->chain_count);
        print_size_column(output, group->frame_bytes);
        print_size_column(output, group->heap.bytes);
        print_chain(output, inspection, group->innermost, folds);
        uint32_t named =
            folds ? snapshot_users_frame(snapshot, group->innermost) : group->innermost;
        uint32_t outermost = named;
        for (uint32_t at = named; at != NO_COROUTINE; at = snapshot->parents[at])
            if (!folds || !point_library(snapshot->coroutines[at].point))
                outermost = at;
        if (outermost != named) {
            output_string(output, ", under ");
            print_function(output, snapshot->coroutines[outermost].point->type->function);
        }
        output_string(output, "\n");
    }
    if (shown > limit)
        output_format(output, "and %zu more groups; --top shows more\n", shown - limit);
    if (heap->shared.bytes > 0) {
        output_spaces(output, 2 * SIZE_COLUMN_WIDTH + 3);
        print_size_column(output, heap->shared.bytes);
        output_string(output, "shared between groups\n");
    }
}

void print_stats(struct output *output, struct inspection *inspection, const struct stats *stats,
                 size_t limit, bool with_library_frames)
{
    if (stats->count == 0) {
        output_string(output, "No coroutines.\n");
        return;
    }
    print_totals(output, stats);
    bool folds = !with_library_frames && has_users_function(inspection, stats);
    print_functions(output, inspection, stats, limit, folds);
    print_chain_heap(output, inspection, &stats->heap, limit, folds);
    size_t shown = 0;
    vector_each (frame, &stats->largest) {
        if (shown == SHOWN_FRAME_LIMIT ||
            (folds && operation_of(inspection, frame->function).library))
            continue;
        if (shown++ == 0)
            print_heading(output, "Largest frames, and their largest members");
        print_largest(output, frame);
    }
    print_stacks(output, stats, limit);
    print_objects(output, inspection, stats, folds);
}

static void json_put_function(struct json *json, struct inspection *inspection,
                              const struct function_stats *function)
{
    json_begin_object(json, NULL);
    json_put_string(json, "function", function->type->function);
    json_put_bool(json, "library", operation_of(inspection, function).library != NULL);
    json_put_string(json, "model", function->type->model->ops->name);
    json_put_number(json, "count", (int64_t)function->count);
    json_put_number(json, "nested_count", (int64_t)function->nested_count);
    json_put_known(json, "size", function->type->size);
    json_put_known(json, "bytes", function->bytes);
    if (function->has_stacks) {
        json_put_known(json, "stack_reserved", function->bytes);
        json_put_known(json, "stack_used", function->stack_used);
        json_put_known(json, "most_stack_used", function->most_stack_used);
    }
    json_begin_array(json, "points");
    vector_each (site, &function->sites) {
        const struct coroutine *sample = coroutine_at(inspection, site->sample);
        json_begin_object(json, NULL);
        json_put_state(json, sample);
        json_put_place(json, inspection_place(inspection, sample));
        json_put_number(json, "count", site->count);
        json_put_number(json, "inferred_count", site->inferred_count);
        json_put_known(json, "bytes", site->count * function->type->size);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void json_put_large_frame(struct json *json, const struct large_frame *frame)
{
    json_begin_object(json, NULL);
    json_put_string(json, "function", frame->function->type->function);
    json_put_known(json, "size", frame->function->type->size);
    json_begin_array(json, "members");
    for (const struct layout_member *member = frame->members;
         member < frame->members + frame->member_count; member++) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", member->name);
        json_put_known(json, "size", member->size);
        json_put_string(json, "type", member->type ? type_spelling(member->type) : NULL);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void json_put_object(struct json *json, struct inspection *inspection,
                            const struct awaited_object *object)
{
    bool has_holder = object->holder != NO_COROUTINE;
    json_begin_object(json, NULL);
    json_put_number(json, "waiters", object->waiter_count);
    json_put_address(json, "example", coroutine_at(inspection, object->waiter)->address);
    json_put_address(json, "holder",
                     has_holder ? coroutine_at(inspection, object->holder)->address : 0);
    json_put_wait(json, &object->wait);
    json_end_object(json);
}

static void json_put_chain_heap(struct json *json, struct inspection *inspection,
                                const struct chain_heap *heap)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    if (!heap->is_known)
        return;
    json_put_number(json, "retained_bytes", (int64_t)heap->bytes);
    json_put_number(json, "shared_bytes", (int64_t)heap->shared.bytes);
    json_put_bool(json, "retained_exact", !heap->is_estimate);
    json_begin_array(json, "groups");
    vector_each (group, heap) {
        const struct coroutine *innermost = coroutine_at(inspection, group->innermost);
        json_begin_object(json, NULL);
        json_put_number(json, "count", (int64_t)group->chain_count);
        json_put_number(json, "bytes", (int64_t)group->frame_bytes);
        json_put_number(json, "retained_bytes", (int64_t)group->heap.bytes);
        json_put_number(json, "retained_blocks", (int64_t)group->heap.blocks);
        json_put_address(json, "example", innermost->address);
        json_put_place(json, inspection_place(inspection, innermost));
        json_begin_array(json, "functions");
        size_t depth = 0;
        for (uint32_t at = group->innermost; at != NO_COROUTINE && depth++ < LISTED_DEPTH_LIMIT;
             at = snapshot->parents[at])
            json_put_string(json, NULL, snapshot->coroutines[at].point->type->function);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

void json_put_stats(struct json *json, struct inspection *inspection, const struct stats *stats)
{
    json_put_number(json, "count", (int64_t)stats->count);
    json_put_number(json, "bytes", (int64_t)stats->bytes);
    json_put_number(json, "inferred_count", (int64_t)stats->inferred_count);
    json_begin_object(json, "states");
    for (enum coroutine_state state = 0; state < COUNT_OF(stats->by_state); state++)
        json_put_number(json, coroutine_state_name(state), (int64_t)stats->by_state[state]);
    json_end_object(json);
    json_begin_array(json, "functions");
    vector_each (function, &stats->functions)
        json_put_function(json, inspection, function);
    json_end_array(json);
    json_put_chain_heap(json, inspection, &stats->heap);
    json_begin_array(json, "largest_frames");
    vector_each (frame, &stats->largest)
        json_put_large_frame(json, frame);
    json_end_array(json);
    json_begin_array(json, "objects");
    vector_each (object, &stats->objects)
        json_put_object(json, inspection, object);
    json_end_array(json);
}
