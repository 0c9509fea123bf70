#include "report/show_report.h"

#include <inttypes.h>

#include "report/layout_report.h"
#include "report/trace_report.h"

enum {
    FIELD_WIDTH = 12,
    RELATIVES_SHOWN = 10,
};

static void begin_field(struct output *output, const char *name)
{
    output_spaces(output, 2);
    output_column(output, STYLE_FAINT, name, FIELD_WIDTH - 2);
}

static void print_field(struct output *output, const char *name, const char *value)
{
    begin_field(output, name);
    output_styled(output, STYLE_PLAIN, value);
    output_string(output, "\n");
}

static void print_relatives(struct output *output, struct inspection *inspection, const char *name,
                            const uint64_t *addresses, size_t count)
{
    for (size_t i = 0; i < min_u64(count, RELATIVES_SHOWN); i++) {
        begin_field(output, i == 0 ? name : "");
        struct coroutine relative;
        if (inspection_coroutine_at(inspection, addresses[i], &relative))
            print_coroutine(output, inspection, &relative);
        else
            output_address(output, addresses[i]);
        output_string(output, "\n");
    }
    if (count > RELATIVES_SHOWN) {
        begin_field(output, "");
        output_format(output, "and %zu more\n", count - RELATIVES_SHOWN);
    }
}

static void print_identity(struct output *output, const struct portrait *portrait)
{
    const struct coroutine *coroutine = portrait->coroutine;
    const struct coroutine_type *type = coroutine->point->type;
    begin_field(output, "state");
    output_string(output, coroutine_state_name(coroutine->state));
    if (portrait->thread)
        output_format(output, " on thread %d", portrait->thread->id);
    if (coroutine->flags & COROUTINE_STATE_INFERRED)
        output_string(output, " (inferred: the frame may already have been destroyed)");
    output_string(output, "\n");

    begin_field(output, "frame");
    output_string(output, type->model->ops->name);
    if (type->size)
        output_format(output, ", %" PRIu64 " bytes", type->size);
    // Where parents own their children, that is the rule and not worth a word.
    if (coroutine->flags & COROUTINE_EMBEDDED && !type->model->ops->children)
        output_string(output, ", allocation elided: embedded in another frame or on a stack");
    output_string(output, "\n");
}

static void print_links(struct output *output, struct inspection *inspection,
                        const struct portrait *portrait)
{
    if (portrait->task) {
        SCOPED(text_deinit) struct text task = {0};
        format_task(portrait->task, &task);
        print_field(output, "runs as", task.chars);
    }
    const struct wait *wait = portrait->wait;
    if (wait && wait->description)
        print_field(output, "waits for", wait->description);
    if (wait)
        print_relatives(output, inspection, wait->description ? "" : "awaits", wait->blockers,
                        wait->blocker_count);
    print_relatives(output, inspection, "awaited by", portrait->awaiters.items,
                    portrait->awaiters.count);
    if (portrait->awaiters.count > 0 && portrait->coroutine->flags & COROUTINE_LINKS_INFERRED)
        print_field(output, "", "(inferred)");
    if (portrait->broken_link)
        print_field(output, "broken", portrait->broken_link);
}

void print_portrait(struct output *output, struct inspection *inspection,
                    const struct portrait *portrait)
{
    print_coroutine(output, inspection, portrait->coroutine);
    output_string(output, "\n");
    print_identity(output, portrait);
    print_links(output, inspection, portrait);
    if (portrait->note)
        print_field(output, "note", portrait->note);
    if (portrait->stack) {
        output_string(output, "\n");
        print_trace(output, inspection,
                    &(struct trace_view){portrait->stack, .count = 1, .with_variables = true});
    } else if (portrait->variables.count > 0) {
        output_string(output, "\n");
        print_variables(output, inspection, &portrait->variables, 2);
    }
    if (portrait->with_raw_bytes) {
        output_string(output, "\n");
        print_raw_frame(output, inspection->target, portrait->coroutine);
    }
}

void json_put_portrait(struct json *json, struct inspection *inspection,
                       const struct portrait *portrait)
{
    json_begin_object(json, "coroutine");
    json_put_coroutine(json, inspection, portrait->coroutine, &portrait->awaiters);
    json_put_bool(json, "embedded", portrait->coroutine->flags & COROUTINE_EMBEDDED);
    if (portrait->task)
        json_put_task(json, portrait->task);
    if (portrait->wait)
        json_put_wait(json, portrait->wait);
    if (portrait->broken_link)
        json_put_string(json, "broken_link", portrait->broken_link);
    json_end_object(json);
    json_put_variables(json, inspection, &portrait->variables);
    json_put_string(json, "note", portrait->note);
    if (portrait->stack) {
        json_begin_array(json, "backtraces");
        json_put_trace(json, inspection,
                       &(struct trace_view){portrait->stack, .count = 1, .with_variables = true});
        json_end_array(json);
    }
    if (portrait->with_raw_bytes)
        json_put_raw_frame(json, inspection->target, portrait->coroutine);
}
