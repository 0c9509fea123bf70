#include "report/diff_report.h"

#include <inttypes.h>

#include "report/site_report.h"

enum {
    SHOWN_ADDRESS_LIMIT = 3
};

struct change_vector {
    VECTOR_OF(const struct point_change *);
};

static void print_point(struct output *output, const struct point_change *change)
{
    const struct named_point *point = &change->point;
    if (!point->state) {
        print_operation(output, point->operation, change->counts[SIDE_AFTER]);
        output_string(output, change->inferred_count > 0 ? " (state inferred)" : "");
        return;
    }
    SCOPED(text_deinit) struct text label = {0}, place = {0};
    bool has_label = point->label && same_string(point->state, "suspended");
    text_format(&label, "[%s]", has_label ? point->label : point->state);
    format_place(point->place, &place);
    print_function(output, point->function);
    output_spaces(output, 1);
    output_styled(output, STYLE_LABEL, label.chars);
    output_spaces(output, place.length > 0);
    output_styled(output, STYLE_FILE, text_string(&place));
    if (change->inferred_count > 0)
        output_string(output, " (state inferred)");
}

static void format_growth(const uint64_t bytes[SIDE_COUNT], struct text *out)
{
    uint64_t before = bytes[SIDE_BEFORE], after = bytes[SIDE_AFTER];
    text_append(out, after >= before ? "+" : "-");
    format_size(after >= before ? after - before : before - after, out);
}

static void print_change(struct output *output, const struct point_change *change)
{
    SCOPED(text_deinit) struct text bytes = {0};
    format_growth(change->bytes, &bytes);
    output_format(output, "%+9" PRId64 "  %9" PRIu64 "  %9" PRIu64 "  %11s  ", point_growth(change),
                  change->counts[SIDE_BEFORE], change->counts[SIDE_AFTER], bytes.chars);
    print_point(output, change);
    output_string(output, "\n");
}

static void print_unmoved(struct output *output, const struct point_change *change)
{
    output_format(output, "%9zu  %9" PRIu64 "  ", change->unmoved.count,
                  change->counts[SIDE_AFTER]);
    print_point(output, change);
    output_spaces(output, 1);
    for (size_t i = 0; i < min_u64(change->unmoved.count, SHOWN_ADDRESS_LIMIT); i++) {
        output_spaces(output, 1);
        output_address(output, change->unmoved.items[i]);
    }
    output_string(output, change->unmoved.count > SHOWN_ADDRESS_LIMIT ? " ...\n" : "\n");
}

static void print_table(struct output *output, const char *title, const char *columns,
                        const struct change_vector *rows, size_t limit,
                        void (*print_row)(struct output *, const struct point_change *))
{
    if (rows->count == 0)
        return;
    output_string(output, "\n");
    output_styled(output, STYLE_HEADING, title);
    output_format(output, "\n%s\n", columns);
    // The user's points come first.
    size_t shown = 0;
    for (int is_folded = false; is_folded <= true; is_folded++)
        vector_each (row, rows)
            if (((*row)->point.state == NULL) == is_folded && shown++ < limit)
                print_row(output, *row);
    if (rows->count > limit)
        output_format(output, "and %zu more; --top shows more\n", rows->count - limit);
}

static int compare_unmoved(const void *left, const void *right)
{
    const struct point_change *a = *(const struct point_change *const *)left;
    const struct point_change *b = *(const struct point_change *const *)right;
    int order = compare_u64(b->unmoved.count, a->unmoved.count);
    return order ? order : (a > b) - (a < b);
}

void print_diff(struct output *output, const struct diff *diff, size_t limit)
{
    SCOPED(vector_deinit) struct change_vector grown = {0}, shrunk = {0}, unmoved = {0};
    for (size_t i = 0; i < diff->points.count; i++) {
        const struct point_change *change = &diff->points.items[i];
        const struct point_change *from_end = &diff->points.items[diff->points.count - 1 - i];
        if (point_growth(change) > 0)
            vector_push(&grown, change);
        if (point_growth(from_end) < 0)
            vector_push(&shrunk, from_end);
        if (change->unmoved.count > 0)
            vector_push(&unmoved, change);
    }
    vector_sort(&unmoved, compare_unmoved);

    uint64_t before = diff->counts[SIDE_BEFORE], after = diff->counts[SIDE_AFTER];
    output_format(output, "%" PRIu64 " coroutine%s before, %" PRIu64 " after (%+" PRId64 ").\n",
                  before, plural(before), after, (int64_t)(after - before));
    if (grown.count == 0)
        output_string(output, "No suspend point grew.\n");
    static const char columns[] = "   CHANGE     BEFORE      AFTER        BYTES  SUSPEND POINT";
    print_table(output, "Grew", columns, &grown, limit, print_change);
    print_table(output, "Shrank", columns, &shrunk, limit, print_change);
    print_table(output, "At the same address and point in both: stuck, idle, or back there again",
                "     SAME         OF  SUSPEND POINT", &unmoved, limit, print_unmoved);
    if (unmoved.count == 0)
        output_string(output, "\nNo coroutine is at the same address and point in both.\n");
}

static void json_put_counts(struct json *json, const uint64_t counts[SIDE_COUNT])
{
    json_put_number(json, "before", (int64_t)counts[SIDE_BEFORE]);
    json_put_number(json, "after", (int64_t)counts[SIDE_AFTER]);
    json_put_number(json, "change", (int64_t)(counts[SIDE_AFTER] - counts[SIDE_BEFORE]));
}

void json_put_diff(struct json *json, const struct diff *diff)
{
    json_put_counts(json, diff->counts);
    json_put_number(json, "unmoved_count", (int64_t)diff->unmoved_count);
    if (diff->probably_dead > 0)
        json_put_number(json, "probably_dead", (int64_t)diff->probably_dead);
    json_begin_array(json, "points");
    vector_each (change, &diff->points) {
        json_begin_object(json, NULL);
        json_put_string(json, "function", change->point.function);
        json_put_bool(json, "library", change->point.operation.library != NULL);
        json_put_string(json, "state", change->point.state);
        json_put_string(json, "label", change->point.label);
        json_put_place(json, change->point.place);
        json_put_counts(json, change->counts);
        json_put_number(json, "bytes_before", (int64_t)change->bytes[SIDE_BEFORE]);
        json_put_number(json, "bytes_after", (int64_t)change->bytes[SIDE_AFTER]);
        json_put_number(json, "inferred_count", (int64_t)change->inferred_count);
        json_put_addresses(json, "unmoved", change->unmoved.items, change->unmoved.count);
        json_end_object(json);
    }
    json_end_array(json);
}
