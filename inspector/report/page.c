#include "report/page.h"

#include <inttypes.h>

#include "base/warning.h"
#include "report/coroutine_report.h"
#include "report/doctor_report.h"
#include "report/html.h"
#include "report/page_assets.h"
#include "report/profile_report.h"
#include "report/source_line.h"
#include "report/trace_context.h"
#include "report/trace_lines.h"
#include "report/trace_report.h"

enum {
    CRASH_FRAME_LIMIT = 200,
    // With values: how many groups show their example's variables, and how deep it may be.
    EXAMPLE_LIMIT = 100,
    EXAMPLE_DEPTH_LIMIT = 40,
};

static const char *program_name(const struct target *target)
{
    return target->program ? path_name(target->program->path) : "unknown program";
}

static void print_head(struct output *output, const struct page *page)
{
    output_string(output,
                  "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<meta name=\"generator\" content=\"coroscope " CORO_VERSION "\">\n"
                  "<link rel=\"icon\" href=\"data:,\">\n");
    html_element(output, "<title>", program_name(page->inspection->target),
                 ": coroutines</title>\n<style>\n");
    output_string(output, page_css);
    output_string(output, "</style>\n</head>\n<body>\n");
}

static void print_figure(struct output *output, uint64_t count, const char *noun, bool is_alarming)
{
    output_format(output, "<li%s><b>%" PRIu64 "</b> %s%s</li>\n",
                  is_alarming ? " class=\"bad\"" : "", count, noun, plural(count));
}

static void print_summary(struct output *output, const struct page *page)
{
    const struct target *target = page->inspection->target;
    const struct diagnosis *diagnosis = page->diagnosis;
    html_element(output, "<header>\n<h1>", program_name(target), "</h1>\n<p class=\"faint\">");
    if (target->options.core)
        html_element(output, "From <code>", path_name(target->options.core), "</code>. ");
    if (target->pid)
        output_format(output, "Process %d. ", (int)target->pid);
    output_string(output,
                  page->with_values
                      ? "<b class=\"bad\">This page holds values from the program's memory, "
                        "which may be secret.</b>"
                      : "Values from the program's memory are left out; --full adds them.");
    output_string(output, "</p>\n<ul class=\"figures\">\n");
    print_figure(output, diagnosis->findings.count, "finding", diagnosis->findings.count > 0);
    print_figure(output, diagnosis->coroutine_count, "coroutine", false);
    print_figure(output, page->profile->chain_count, "chain", false);
    print_figure(output, diagnosis->thread_count, "thread", false);
    output_string(output, "</ul>\n</header>\n");
}

static void print_findings(struct output *output, const struct page *page)
{
    const struct diagnosis *diagnosis = page->diagnosis;
    size_t count = diagnosis->findings.count;
    output_string(output, "<section id=\"findings\">\n<h2>Findings</h2>\n");
    if (count == 0)
        output_string(output, "<p>None.</p>\n");
    for (size_t i = 0; i < min_u64(count, SHOWN_FINDING_LIMIT); i++) {
        const struct finding *finding = diagnosis->findings.items[i];
        output_format(output, "<details class=\"finding\"%s><summary><b class=\"bad\">%s</b> ",
                      i < 3 ? " open" : "", finding_kind_name(finding->kind));
        html_element(output, "", finding->message, "</summary>\n");
        struct output evidence = {.is_held = true};
        print_evidence(&evidence, page->inspection, finding);
        html_preformatted(output, &evidence);
        output_string(output, "</details>\n");
    }
    if (count > SHOWN_FINDING_LIMIT)
        output_format(output, "<p>And %zu more, which <code>coro doctor --json</code> lists.</p>\n",
                      count - SHOWN_FINDING_LIMIT);
    output_string(output, "<details><summary class=\"faint\">Limits of these checks</summary>\n");
    struct output checks = {.is_held = true};
    print_checks(&checks, diagnosis);
    html_preformatted(output, &checks);
    output_string(output, "</details>\n</section>\n");
}

static void print_crash_frame(struct output *output, const struct page *page,
                              const struct trace_frame *frame, size_t index)
{
    SCOPED(text_deinit) struct text name = {0}, label = {0}, place = {0}, source = {0};
    format_function(frame->function, &name);
    if (frame->coroutine)
        format_label(frame->coroutine, &label);
    if (frame->coroutine && !frame->native)
        format_coroutine_place(page->inspection, frame->coroutine, &place);
    else
        format_place(frame->place, &place);
    source_line(page->inspection->debuginfo, frame->place, &source);
    output_format(output, "<tr><td class=\"faint\">#%zu</td>", index);
    html_element(output, "<td><span class=\"function\">", text_string(&name), "</span> ");
    html_element(output, "<span class=\"label\">", text_string(&label), "</span></td>");
    html_element(output, "<td class=\"place\" title=\"", frame->place.file ? frame->place.file : "",
                 "\">");
    html_element(output, "", text_string(&place), "</td>");
    html_element(output, "<td class=\"source\">", text_string(&source), "</td></tr>\n");
}

static void print_note_row(struct output *output, const char *note)
{
    html_element(output, "<tr><td></td><td class=\"faint\" colspan=\"3\">", note, "</td></tr>\n");
}

static void print_folded_row(struct output *output, const struct trace_line *line)
{
    SCOPED(text_deinit) struct text number = {0}, name = {0};
    trace_line_format_number(line, &number);
    trace_line_format_run(line, &name);
    html_element(output, "<tr><td class=\"faint\">", number.chars, "</td>");
    html_element(output, "<td class=\"faint\" colspan=\"3\">", name.chars, "</td></tr>\n");
}

static void print_crash_frames(struct output *output, const struct page *page,
                               const struct trace *trace, struct arena *arena)
{
    output_string(output, "<table class=\"frames\">\n");
    SCOPED(vector_deinit) struct trace_lines lines = {0};
    trace_lines_read(page->inspection, trace, page->with_library_frames, &lines);
    for (size_t i = 0; i < min_u64(lines.count, CRASH_FRAME_LIMIT); i++) {
        const struct trace_line *line = &lines.items[i];
        const struct trace_frame *frame = &trace->frames[line->last];
        if (line->link)
            print_note_row(output, line->link);
        if (line->operation.library)
            print_folded_row(output, line);
        else
            print_crash_frame(output, page, frame, line->first);
        if (frame->repeats)
            print_note_row(output, trace_repeats_text(frame, arena));
    }
    if (lines.count > CRASH_FRAME_LIMIT)
        print_note_row(output, "and more, which `coro bt` shows");
    if (trace->end_reason)
        print_note_row(output, trace->end_reason);
    output_string(output, "</table>\n");
}

// An exception's type comes first, and what follows it is from memory.
static const char *type_alone(const char *exception, struct arena *arena)
{
    const char *message = strstr(exception, ": ");
    return message ? arena_substring(arena, exception, (size_t)(message - exception)) : exception;
}

static void print_crash(struct output *output, const struct page *page)
{
    struct inspection *inspection = page->inspection;
    const struct thread *thread = inspection->target->threads.items;
    if (inspection->target->threads.count == 0 || !thread->signal)
        return;
    SCOPED(arena_deinit) struct arena arena = {0};
    const struct trace *trace = trace_thread(inspection->tracer, thread);
    struct trace_context context = trace_context(inspection, trace, &arena);
    output_format(output, "<section id=\"crash\">\n<h2>Crash</h2>\n<p>Thread %d: ", thread->id);
    html_element(output, "<b class=\"bad\">", context.signal, "</b>");
    if (thread->has_fault_address)
        output_format(output, " at address 0x%" PRIx64, thread->fault_address);
    if (context.exception)
        html_element(output, ", with <code>",
                     page->with_values ? context.exception : type_alone(context.exception, &arena),
                     "</code>");
    output_string(output, "</p>\n");
    print_crash_frames(output, page, trace, &arena);
    if (page->with_values && trace->frame_count <= CRASH_FRAME_LIMIT) {
        struct output lines = {.is_held = true};
        print_trace(&lines, inspection,
                    &(struct trace_view){trace, 1, .with_variables = true,
                                         .with_library_frames = page->with_library_frames});
        output_string(output, "<details><summary>With variables</summary>\n");
        html_preformatted(output, &lines);
        output_string(output, "</details>\n");
    }
    output_string(output, "</section>\n");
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
    struct output lines = {.is_held = true};
    const struct trace *trace = trace_coroutine(page->inspection->tracer, &example);
    print_trace(&lines, page->inspection,
                &(struct trace_view){trace, 1, .with_variables = true,
                                     .with_library_frames = page->with_library_frames});
    json_put_string(json, "values", text_string(&lines.buffer));
    text_deinit(&lines.buffer);
}

static void print_data(struct output *output, const struct page *page)
{
    const struct profile *profile = page->profile;
    struct output data = {.is_held = true};
    struct json json = {.output = &data};
    json_begin_object(&json, NULL);
    json_put_number(&json, "leftOut", (int64_t)profile->left_out);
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

static void print_warnings(struct output *output)
{
    if (warning_count() == 0)
        return;
    output_string(output, "<section id=\"warnings\">\n<h2>What is missing</h2>\n<ul>\n");
    for (size_t i = 0; i < warning_count(); i++)
        html_element(output, "<li>", warning_at(i), "</li>\n");
    output_string(output, "</ul>\n</section>\n");
}

void print_page(struct output *output, const struct page *page)
{
    print_head(output, page);
    print_summary(output, page);
    print_findings(output, page);
    print_crash(output, page);
    print_data(output, page);
    print_warnings(output);
    output_string(
        output,
        "<section id=\"chains\">\n<h2>Where coroutines wait</h2>\n"
        "<noscript><p>The flame graph and the groups need JavaScript.</p></noscript>\n"
        "<div class=\"controls\"><input id=\"search\" type=\"search\" aria-label=\"Search\" "
        "placeholder=\"Search functions, labels, files and source\">\n"
        "<button id=\"reset\" hidden>Reset zoom</button><span id=\"status\" class=\"faint\" "
        "role=\"status\"></span></div>\n"
        "<div id=\"flame\"></div>\n<p id=\"hint\" class=\"faint\"></p>\n"
        "<h2>Groups of identical chains</h2>\n<div id=\"groups\"></div>\n"
        "<button id=\"more\" hidden>Show more</button>\n</section>\n<script>\n");
    output_string(output, page_js);
    output_string(output, "</script>\n</body>\n</html>\n");
}
