#include "report/layout_report.h"

#include <inttypes.h>

enum {
    BYTES_IN_LINE = 16,
    RAW_LIMIT = 64 * KIB, // of a frame's bytes
    NAME_WIDTH_LIMIT = 32,
};

static const char *member_name(const struct layout_member *member)
{
    return member->name ? member->name : "(unnamed)";
}

static size_t name_width(const struct coroutine_layout *layout)
{
    size_t width = 0;
    for (size_t i = 0; i < layout->member_count; i++)
        width = max_u64(width, count_characters(member_name(&layout->members[i])));
    for (size_t i = 0; i < layout->point_count; i++)
        if (point_located(layout->points[i])->label)
            width = max_u64(width, count_characters(layout->points[i]->label));
    return min_u64(width, NAME_WIDTH_LIMIT);
}

void print_type(struct output *output, const struct coroutine_type *type)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(text_deinit) struct text cell = {0};
    struct coroutine_layout layout = coroutine_type_layout(type, &arena);
    size_t width = name_width(&layout);

    format_function(type->function, &cell);
    output_styled(output, STYLE_FUNCTION, cell.chars);
    output_format(output, ": %s", type->model->ops->name);
    if (type->size)
        output_format(output, ", %" PRIu64 " bytes", type->size);
    text_truncate(&cell, 0);
    format_place(layout.declared, &cell);
    output_string(output, cell.length ? ", " : "");
    output_styled(output, STYLE_FILE, cell.chars);
    output_string(output, "\n");

    if (layout.member_count > 0)
        output_styled(output, STYLE_FAINT, "  offset   size");
    output_string(output, layout.member_count > 0 ? "\n" : "");
    for (size_t i = 0; i < layout.member_count; i++) {
        const struct layout_member *member = &layout.members[i];
        output_format(output, "  %6" PRIu64 " %6" PRIu64 "  ", member->offset, member->size);
        output_column(output, STYLE_VARIABLE, member_name(member), width);
        text_truncate(&cell, 0);
        name_shorten(member->type ? type_spelling(member->type) : "-", &cell);
        output_styled(output, STYLE_PLAIN, cell.chars);
        output_string(output, "\n");
    }
    for (size_t i = 0; i < layout.point_count; i++) {
        const struct suspend_point *point = layout.points[i];
        output_column(output, STYLE_FAINT, i == 0 ? "  suspends at" : "", 15);
        output_column(output, STYLE_LABEL, point->label ? point->label : "-", width);
        text_truncate(&cell, 0);
        format_point_place(point, &cell);
        output_styled(output, STYLE_FILE, cell.length ? cell.chars : "-");
        output_string(output, "\n");
    }
}

static void json_put_members(struct json *json, const struct coroutine_layout *layout)
{
    json_begin_array(json, "members");
    for (size_t i = 0; i < layout->member_count; i++) {
        const struct layout_member *member = &layout->members[i];
        json_begin_object(json, NULL);
        json_put_string(json, "name", member->name);
        json_put_string(json, "type", member->type ? type_spelling(member->type) : NULL);
        json_put_number(json, "offset", (int64_t)member->offset);
        json_put_number(json, "size", (int64_t)member->size);
        json_end_object(json);
    }
    json_end_array(json);
}

void json_put_type(struct json *json, const struct coroutine_type *type)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct coroutine_layout layout = coroutine_type_layout(type, &arena);
    json_begin_object(json, NULL);
    json_put_string(json, "function", type->function);
    json_put_string(json, "model", type->model->ops->name);
    json_put_place(json, layout.declared);
    json_put_known(json, "size", type->size);
    json_put_members(json, &layout);
    json_begin_array(json, "suspend_points");
    for (size_t i = 0; i < layout.point_count; i++) {
        const struct suspend_point *point = point_located(layout.points[i]);
        json_begin_object(json, NULL);
        json_put_string(json, "label", point->label);
        json_put_place(json, point->place);
        if (point->other_line)
            json_put_number(json, "other_line", point->other_line);
        json_begin_array(json, "inferred");
        if (point_line_is_doubtful(point))
            json_put_string(json, NULL, "line");
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

// Of a frame whose size is unknown, only the two words that all stackless frames start with.
static uint64_t raw_size(const struct coroutine *coroutine)
{
    uint64_t size = coroutine->point->type->size;
    return size ? min_u64(size, RAW_LIMIT) : 2 * WORD_SIZE;
}

static void format_bytes(struct target *target, struct range range, const char *separator,
                         struct text *out)
{
    for (uint64_t address = range.start; address < range.end; address++) {
        uint8_t byte;
        if (target_read(target, address, &byte, 1))
            text_format(out, "%02x%s", byte, separator);
        else
            text_format(out, "??%s", separator);
    }
}

static void print_span(struct output *output, struct target *target, uint64_t frame,
                       struct range offsets, const char *name)
{
    SCOPED(text_deinit) struct text bytes = {0};
    for (uint64_t offset = offsets.start; offset < offsets.end; offset += BYTES_IN_LINE) {
        uint64_t end = min_u64(offset + BYTES_IN_LINE, offsets.end);
        text_truncate(&bytes, 0);
        format_bytes(target, (struct range){frame + offset, frame + end}, " ", &bytes);
        bool is_named = name && offset == offsets.start;
        output_format(output, "  %6" PRIu64 "  %-*.*s", offset,
                      is_named ? BYTES_IN_LINE * 3 + 1 : 0, (int)bytes.length - 1,
                      text_string(&bytes));
        output_styled(output, STYLE_VARIABLE, is_named ? name : "");
        output_string(output, "\n");
    }
}

void print_raw_frame(struct output *output, struct target *target,
                     const struct coroutine *coroutine)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct coroutine_layout layout = coroutine_type_layout(coroutine->point->type, &arena);
    uint64_t size = raw_size(coroutine), covered = 0;
    for (size_t i = 0; i < layout.member_count && layout.members[i].offset < size; i++) {
        const struct layout_member *member = &layout.members[i];
        uint64_t end = member->offset + min_u64(member->size, size - member->offset);
        print_span(output, target, coroutine_start(coroutine),
                   (struct range){covered, member->offset}, NULL);
        print_span(output, target, coroutine_start(coroutine), (struct range){member->offset, end},
                   member_name(member));
        covered = max_u64(covered, end);
    }
    print_span(output, target, coroutine_start(coroutine), (struct range){covered, size}, NULL);
    if (size < coroutine->point->type->size)
        output_string(output, "     ...\n");
}

void json_put_raw_frame(struct json *json, struct target *target, const struct coroutine *coroutine)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(text_deinit) struct text bytes = {0};
    struct coroutine_layout layout = coroutine_type_layout(coroutine->point->type, &arena);
    format_bytes(target,
                 (struct range){coroutine_start(coroutine),
                                coroutine_start(coroutine) + raw_size(coroutine)},
                 "", &bytes);
    json_begin_object(json, "raw");
    json_put_string(json, "bytes", text_string(&bytes));
    json_put_members(json, &layout);
    json_end_object(json);
}
