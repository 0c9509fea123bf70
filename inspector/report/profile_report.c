#include "report/profile_report.h"

#include <inttypes.h>

#include "report/coroutine_report.h"

void format_profile_frame(const struct profile_frame *frame, struct text *out)
{
    if (frame->skipped) {
        text_format(out, "[%" PRIu64 " frame%s left out]", frame->skipped, plural(frame->skipped));
        return;
    }
    if (frame->folded) {
        operation_format(frame->operation, frame->folded, out);
        return;
    }
    format_function(frame->function, out);
    if (frame->label)
        text_format(out, " [%s]", frame->label);
}

static char *fold_frame(const struct profile_frame *frame, struct arena *arena)
{
    SCOPED(text_deinit) struct text name = {0}, printable = {0};
    format_profile_frame(frame, &name);
    if (frame->place.file) {
        text_append(&name, " (");
        format_place(frame->place, &name);
        text_append(&name, frame->is_line_inferred ? "?)" : ")");
    }
    text_append_escaped(&printable, text_string(&name), name.length, 0);
    char *folded = arena_string(arena, text_string(&printable));
    for (char *separator = folded; (separator = strchr(separator, ';'));)
        *separator = ':';
    return folded;
}

void print_folded(struct output *output, const struct profile *profile)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const char **names = arena_allocate(&arena, profile->frames.count, sizeof(*names));
    for (size_t i = 0; i < profile->frames.count; i++)
        names[i] = fold_frame(&profile->frames.items[i], &arena);
    vector_each (stack, &profile->stacks) {
        for (size_t i = 0; i < stack->depth; i++) {
            output_string(output, i > 0 ? ";" : "");
            output_string(output, names[stack->frames[i]]);
        }
        output_format(output, " %" PRIu64 "\n", stack->count);
    }
    if (profile->left_out > 0)
        output_format(output, "[rarer chains] %" PRIu64 "\n", profile->left_out);
}

void json_put_profile(struct json *json, const struct profile *profile)
{
    json_put_number(json, "left_out", (int64_t)profile->left_out);
    json_begin_array(json, "stacks");
    vector_each (stack, &profile->stacks) {
        json_begin_object(json, NULL);
        json_put_number(json, "count", (int64_t)stack->count);
        json_put_number(json, "inferred_count", (int64_t)stack->inferred_count);
        json_begin_array(json, "frames");
        for (size_t i = stack->depth; i-- > 0;) {
            const struct profile_frame *frame = &profile->frames.items[stack->frames[i]];
            json_begin_object(json, NULL);
            json_put_string(json, "function", frame->function);
            json_put_string(json, "label", frame->label);
            json_put_place(json, frame->place);
            json_put_bool(json, "library", frame->operation.library != NULL);
            if (frame->is_line_inferred)
                json_put_bool(json, "line_inferred", true);
            if (frame->skipped)
                json_put_number(json, "skipped", (int64_t)frame->skipped);
            json_end_object(json);
        }
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}
