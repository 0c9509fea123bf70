#include "report/page_data.h"

#include "analysis/summary/groups.h"
#include "report/coroutine_report.h"
#include "report/html.h"
#include "report/profile_report.h"
#include "report/source_line.h"
#include "report/trace_report.h"

enum {
    // With values: how many groups show their example's variables, and how deep it may be.
    EXAMPLE_LIMIT = 100,
    EXAMPLE_DEPTH_LIMIT = 40,
    TASK_LIMIT = 10000, // about a megabyte
    VALUE_WIDTH = 120,
    VALUE_DEPTH = 3,
};

struct output page_variables(const struct page *page, const struct trace *trace)
{
    struct output lines = {.width = VALUE_WIDTH, .value_depth = VALUE_DEPTH, .is_held = true};
    print_trace(&lines, page->inspection,
                &(struct trace_view){trace, 1, .with_variables = true,
                                     .with_library_frames = page->with_library_frames});
    return lines;
}

static void json_put_frame(struct json *json, const struct page *page,
                           const struct profile_frame *frame)
{
    SCOPED(text_deinit) struct text name = {0}, place = {0}, source = {0};
    struct profile_frame unlabelled = *frame;
    unlabelled.label = NULL;
    format_profile_frame(&unlabelled, &name);
    format_place(frame->place, &place);
    if (frame->is_line_inferred)
        text_append(&place, " (line inferred)");
    source_line(page->inspection->debuginfo, frame->place, &source);
    json_begin_object(json, NULL);
    json_put_string(json, "name", text_string(&name));
    json_put_string(json, "label", frame->label);
    json_put_bool(json, "library", frame->operation.library || frame->skipped);
    json_put_number(json, "span", (int64_t)(frame->folded ?: frame->skipped ?: 1));
    json_put_string(json, "place", text_string(&place));
    json_put_string(json, "path", frame->place.file);
    json_put_string(json, "source", text_string(&source));
    json_end_object(json);
}

static void json_put_example(struct json *json, const struct page *page,
                             const struct profile_stack *stack)
{
    struct coroutine example;
    if (stack->depth > EXAMPLE_DEPTH_LIMIT ||
        !inspection_coroutine_at(page->inspection, stack->example, &example))
        return;
    struct output lines = page_variables(page, trace_coroutine(page->inspection->tracer, &example));
    json_put_string(json, "values", text_string(&lines.buffer));
    text_deinit(&lines.buffer);
}

// One word for a shell.
static void append_quoted(struct text *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+-";
    const char *quote = word[strspn(word, plain)] ? "'" : "";
    text_append(out, quote);
    for (; *word; word++)
        *word == '\'' ? text_append(out, "'\\''") : text_append_char(out, *word);
    text_append(out, quote);
}

// The page may be read in any folder, so paths are whole.
static void append_path_option(struct text *out, const char *option, const char *path)
{
    if (!path)
        return;
    SCOPED_FREE char *whole = realpath(path, NULL);
    text_format(out, " %s ", option);
    append_quoted(out, whole ? whole : path);
}

// What a suggested command needs in order to find the same target.
static void json_put_target_options(struct json *json, const struct page *page)
{
    const struct target *target = page->inspection->target;
    const struct target_options *options = &target->options;
    SCOPED(text_deinit) struct text words = {0};
    append_path_option(&words, "-c", options->core);
    if (options->pid)
        text_format(&words, " -p %d", (int)options->pid);
    if (target->kind != TARGET_DEBUGGER) {
        append_path_option(&words, "-e", options->program);
        append_path_option(&words, "--sysroot", options->sysroot);
        for (const char *const *each = options->debug_directories; each && *each; each++)
            append_path_option(&words, "--debug-dir", *each);
    }
    for (const char *const *each = page->rule_files; *each; each++)
        append_path_option(&words, "--rules", *each);
    json_put_string(json, "targetOptions", text_string(&words));
}

// A search finds a task by its name, and gives the innermost frame of its chain.
static void json_put_tasks(struct json *json, const struct page *page)
{
    const struct snapshot *snapshot = inspection_snapshot(page->inspection);
    SCOPED_FREE uint32_t *roots = page->with_values ? snapshot_roots(snapshot) : NULL;
    size_t count = 0;
    json_begin_array(json, "tasks");
    for (uint32_t i = 0; roots && i < snapshot->count; i++) {
        SCOPED(arena_deinit) struct arena arena = {0};
        struct task_info task = {0};
        bool is_innermost = !(snapshot->marks[i] & SNAPSHOT_HAS_CHILD) &&
                            (roots[i] == i || snapshot->coroutines[i].state != COROUTINE_FINISHED);
        if (!is_innermost || !coroutine_task(&snapshot->coroutines[roots[i]], &arena, &task) ||
            !task.name || count++ >= TASK_LIMIT)
            continue;
        SCOPED(coroutine_cells_deinit) struct coroutine_cells cells;
        coroutine_cells_init(&cells, page->inspection,
                             &snapshot->coroutines[snapshot_users_frame(snapshot, i)]);
        json_begin_object(json, NULL);
        json_put_string(json, "name", task.name);
        json_put_string(
            json, "at",
            arena_format(&arena, "%s %s", text_string(&cells.function), text_string(&cells.place)));
        json_put_address(json, "address", snapshot->coroutines[i].address);
        json_end_object(json);
    }
    json_end_array(json);
    json_put_number(json, "tasksLeftOut", (int64_t)(count - min_u64(count, TASK_LIMIT)));
}

void print_page_data(struct output *output, const struct page *page)
{
    const struct profile *profile = page->profile;
    struct output data = {.is_held = true};
    struct json json = {.output = &data};
    json_begin_object(&json, NULL);
    json_put_number(&json, "leftOut", (int64_t)profile->left_out);
    json_put_target_options(&json, page);
    json_put_tasks(&json, page);
    json_begin_array(&json, "frames");
    vector_each (frame, &profile->frames)
        json_put_frame(&json, page, frame);
    json_end_array(&json);
    json_begin_array(&json, "groups");
    vector_each (stack, &profile->stacks) {
        json_begin_object(&json, NULL);
        json_put_number(&json, "count", (int64_t)stack->count);
        json_put_number(&json, "inferred", (int64_t)stack->inferred_count);
        json_put_address(&json, "example", stack->example);
        json_begin_array(&json, "frames");
        for (size_t i = 0; i < stack->depth; i++)
            json_put_number(&json, NULL, stack->frames[i]);
        json_end_array(&json);
        if (page->with_values && stack - profile->stacks.items < EXAMPLE_LIMIT)
            json_put_example(&json, page, stack);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    html_json_script(output, "data", &data);
}
