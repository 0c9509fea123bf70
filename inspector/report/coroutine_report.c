#include "report/coroutine_report.h"

#include <inttypes.h>

void format_function(const char *function, struct text *out)
{
    name_shorten(function ? function : "??", out);
}

void format_place(struct source_place place, struct text *out)
{
    if (!place.file)
        return;
    text_append(out, path_name(place.file));
    if (place.line)
        text_format(out, ":%d", place.line);
}

void format_label(const struct coroutine *coroutine, struct text *out)
{
    const char *label =
        coroutine->state == COROUTINE_SUSPENDED ? point_located(coroutine->point)->label : NULL;
    text_format(out, "[%s%s]", label ? label : coroutine_state_name(coroutine->state),
                coroutine->flags & COROUTINE_STATE_INFERRED ? "?" : "");
}

void format_point_place(const struct suspend_point *point, struct text *out)
{
    format_place(point_located(point)->place, out);
    if (point->other_line)
        text_format(out, " or %d", point->other_line);
    else if (point->is_line_inferred && point->place.line)
        text_append(out, " (line inferred)");
}

void format_coroutine_place(struct inspection *inspection, const struct coroutine *coroutine,
                            struct text *out)
{
    if (coroutine->state == COROUTINE_RUNNING)
        format_place(inspection_place(inspection, coroutine), out);
    else
        format_point_place(coroutine->point, out);
    if (coroutine->flags & COROUTINE_LINE_INFERRED)
        text_append(out, " (line inferred)");
    if (coroutine->flags & COROUTINE_FUNCTION_INFERRED)
        text_append(out, " (function inferred)");
    if (coroutine->flags & COROUTINE_STATE_INFERRED)
        text_append(out, " (state inferred)");
}

void format_task(const struct task_info *task, struct text *out)
{
    if (task->name)
        text_format(out, "task \"%s\"", task->name);
    else if (task->id)
        text_format(out, "task %" PRIu64, task->id);
    else
        text_append(out, "unnamed task");
    if (task->spawned_at.file || task->parent)
        text_append(out, ", spawned");
    if (task->spawned_at.file) {
        text_append(out, " at ");
        format_place(task->spawned_at, out);
    }
    if (task->parent_name)
        text_format(out, " by \"%s\"", task->parent_name);
    else if (task->parent)
        text_format(out, " by %s", address_text(task->parent).chars);
    if (task->failure)
        text_format(out, "; its scope has %s", task->failure);
}

void format_size(uint64_t bytes, struct text *out)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    text_format(out, "%.*f %s", unit > 0, size, units[unit]);
}

void coroutine_cells_init(struct coroutine_cells *cells, struct inspection *inspection,
                          const struct coroutine *coroutine)
{
    *cells = (struct coroutine_cells){0};
    format_function(coroutine->point->type->function, &cells->function);
    format_label(coroutine, &cells->label);
    format_coroutine_place(inspection, coroutine, &cells->place);
}

void coroutine_cells_deinit(struct coroutine_cells *cells)
{
    text_deinit(&cells->function);
    text_deinit(&cells->label);
    text_deinit(&cells->place);
}

void print_coroutine(struct output *output, struct inspection *inspection,
                     const struct coroutine *coroutine)
{
    SCOPED(coroutine_cells_deinit) struct coroutine_cells cells;
    coroutine_cells_init(&cells, inspection, coroutine);
    output_styled(output, STYLE_FUNCTION, text_string(&cells.function));
    output_spaces(output, 1);
    output_styled(output, STYLE_LABEL, text_string(&cells.label));
    output_spaces(output, 1);
    output_address(output, coroutine->address);
    output_spaces(output, cells.place.length > 0);
    output_styled(output, STYLE_FILE, text_string(&cells.place));
}

void json_put_place(struct json *json, struct source_place place)
{
    json_put_string(json, "file", place.file);
    json_put_known(json, "line", (uint64_t)place.line);
}

void json_put_state(struct json *json, const struct coroutine *coroutine)
{
    const struct suspend_point *point = point_located(coroutine->point);
    bool is_running = coroutine->state == COROUTINE_RUNNING;
    json_put_string(json, "model", point->type->model->ops->name);
    json_put_string(json, "state", coroutine_state_name(coroutine->state));
    json_put_string(json, "label", is_running ? NULL : point->label);
    if (!is_running && point->other_line)
        json_put_number(json, "other_line", point->other_line);

    json_begin_array(json, "inferred");
    if (coroutine->flags & COROUTINE_STATE_INFERRED)
        json_put_string(json, NULL, "state");
    bool is_folded = coroutine->flags & COROUTINE_FUNCTION_INFERRED;
    if (is_folded) {
        json_put_string(json, NULL, "function");
        json_put_string(json, NULL, "file");
    }
    if (is_folded || coroutine_line_is_doubtful(coroutine))
        json_put_string(json, NULL, "line");
    if (coroutine->flags & COROUTINE_LINKS_INFERRED)
        json_put_string(json, NULL, "awaited_by");
    json_end_array(json);
}

void json_put_shared_keys(struct json *json, struct inspection *inspection,
                          const struct coroutine *coroutine)
{
    json_put_string(json, "function", coroutine->point->type->function);
    json_put_bool(json, "library", point_library(coroutine->point) != NULL);
    json_put_state(json, coroutine);
    json_put_place(json, inspection_place(inspection, coroutine));
    json_put_known(json, "size", coroutine->point->type->size);
}

void json_put_addresses(struct json *json, const char *key, const uint64_t *addresses, size_t count)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < count; i++)
        json_put_address(json, NULL, addresses[i]);
    json_end_array(json);
}

void json_put_coroutine(struct json *json, struct inspection *inspection,
                        const struct coroutine *coroutine, const struct address_vector *awaiters)
{
    json_put_address(json, "address", coroutine->address);
    json_put_shared_keys(json, inspection, coroutine);
    json_put_addresses(json, "awaited_by", awaiters->items, awaiters->count);
}

void json_put_task(struct json *json, const struct task_info *task)
{
    json_begin_object(json, "task");
    json_put_string(json, "name", task->name);
    json_put_known(json, "id", task->id);
    json_put_place(json, task->spawned_at);
    json_put_address(json, "parent", task->parent);
    json_put_string(json, "parent_name", task->parent_name);
    if (task->failure)
        json_put_string(json, "failure", task->failure);
    json_end_object(json);
}

void json_put_wait(struct json *json, const struct wait *wait)
{
    json_begin_object(json, "waits_for");
    json_put_string(json, "kind", wait->kind == WAIT_UNKNOWN ? NULL : wait_kind_name(wait->kind));
    json_put_string(json, "description", wait->description);
    json_put_address(json, "object", wait->object);
    json_put_addresses(json, "coroutines", wait->blockers, wait->blocker_count);
    json_end_object(json);
}
