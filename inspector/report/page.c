#include "report/page.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

#include "analysis/summary/census.h"
#include "base/warning.h"
#include "report/coroutine_report.h"
#include "report/doctor_report.h"
#include "report/html.h"
#include "report/page_assets.h"
#include "report/page_data.h"
#include "report/source_line.h"
#include "report/trace_context.h"
#include "report/trace_lines.h"
#include "report/trace_report.h"

enum {
    CRASH_FRAME_LIMIT = 200,
    IDLE_ROW_LIMIT = 50,
    OPEN_FINDINGS = 3,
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

static const struct thread *crashed_thread(const struct target *target)
{
    return target->threads.count > 0 && target->threads.items->signal ? target->threads.items
                                                                      : NULL;
}

static void print_figure(struct output *output, uint64_t count, const char *noun, bool is_alarming)
{
    output_format(output, "<li%s><b>%" PRIu64 "</b> %s%s</li>\n",
                  is_alarming ? " class=\"bad\"" : "", count, noun, plural(count));
}

// A core does not record when it was taken, so its file's time stands for that.
static void print_origin(struct output *output, const struct target *target)
{
    struct stat status;
    const char *core = target->options.core;
    bool is_dated = core && stat(core, &status) == 0;
    time_t moment = is_dated ? status.st_mtime : time(NULL);
    struct tm parts;
    char date[32] = "";
    if (gmtime_r(&moment, &parts))
        strftime(date, sizeof(date), "%Y-%m-%d %H:%M:%S UTC", &parts);
    if (target->pid)
        output_format(output, "Process %d. ", (int)target->pid);
    if (core)
        html_element(output, "From <code>", path_name(core), "</code>. ");
    output_format(output, "%s <time>%s</time>. ", is_dated ? "The core was written" : "Inspected",
                  date);
}

// An exception's type comes first, and what follows it is from memory.
static const char *type_alone(const char *exception, struct arena *arena)
{
    const char *message = strstr(exception, ": ");
    return message ? arena_substring(arena, exception, (size_t)(message - exception)) : exception;
}

static void print_headline(struct output *output, const struct page *page,
                           const struct thread *thread)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const struct trace *trace = trace_thread(page->inspection->tracer, thread);
    struct trace_context context = trace_context(page->inspection, trace, &arena);
    html_element(output, "<p id=\"headline\"><b class=\"bad\">", context.signal, "</b>");
    if (thread->has_fault_address)
        output_format(output, " at address 0x%" PRIx64, thread->fault_address);
    for (size_t i = 0; i < trace->frame_count; i++) {
        const struct trace_frame *frame = &trace->frames[i];
        if (frame->library || !frame->place.file)
            continue;
        SCOPED(text_deinit) struct text name = {0}, place = {0};
        format_function(frame->function, &name);
        format_place(frame->place, &place);
        html_element(output, i == 0 ? " in <b>" : " under <b>", text_string(&name), "</b> ");
        html_element(output, "<span class=\"place\">", text_string(&place), "</span>");
        break;
    }
    if (context.exception)
        html_element(output, ", with <code>",
                     page->with_values ? context.exception : type_alone(context.exception, &arena),
                     "</code>");
    output_string(output, "</p>\n");
}

static void print_limits(struct output *output, const struct diagnosis *diagnosis)
{
    bool is_partial = diagnosis_is_partial(diagnosis);
    if (warning_count() == 0 && !is_partial)
        return;
    output_string(output, "<section id=\"limits\">\n<h2>This answer is incomplete</h2>\n<ul>\n");
    SCOPED(text_deinit) struct text summary = {0};
    format_diagnosis_summary(diagnosis, &summary);
    if (is_partial)
        html_element(output, "<li>", summary.chars, "</li>\n");
    for (size_t i = 0; i < warning_count(); i++)
        html_element(output, "<li>", warning_at(i), "</li>\n");
    output_string(output, "</ul>\n</section>\n");
}

static void print_summary(struct output *output, const struct page *page)
{
    const struct target *target = page->inspection->target;
    const struct diagnosis *diagnosis = page->diagnosis;
    const struct thread *crashed = crashed_thread(target);
    size_t findings = diagnosis->findings.count, suspects = diagnosis->suspects.count;
    html_element(output, "<header>\n<h1>", program_name(target),
                 crashed ? " crashed</h1>\n" : "</h1>\n");
    if (crashed)
        print_headline(output, page, crashed);
    output_string(output, "<p class=\"faint\">");
    print_origin(output, target);
    output_string(output,
                  page->with_values
                      ? "<b class=\"bad\">This page holds values from the program's memory, "
                        "which may be secret.</b></p>\n"
                      : "Values from the program's memory are left out; --full adds them.</p>\n");
    print_limits(output, diagnosis);
    output_string(output, "<ul class=\"figures\">\n");
    if (findings > 0 || (!crashed && !diagnosis_is_partial(diagnosis)))
        print_figure(output, findings, "finding", findings > 0);
    if (suspects > 0)
        print_figure(output, suspects, "suspect", false);
    if (!diagnosis->blind_spot || diagnosis->coroutine_count > 0) {
        print_figure(output, diagnosis->coroutine_count, "coroutine", false);
        print_figure(output, page->profile->chain_count, "chain", false);
    }
    print_figure(output, diagnosis->thread_count, "thread", false);
    output_string(output, "</ul>\n</header>\n");
}

static void print_finding_list(struct output *output, const struct page *page,
                               const struct finding_vector *findings)
{
    for (size_t i = 0; i < min_u64(findings->count, SHOWN_FINDING_LIMIT); i++) {
        const struct finding *finding = findings->items[i];
        output_format(output, "<details class=\"finding%s\"%s><summary><b%s%s</b> ",
                      finding->to_settle ? " suspect" : "", i < OPEN_FINDINGS ? " open" : "",
                      finding->to_settle ? ">suspect: " : " class=\"bad\">",
                      finding_kind_name(finding->kind));
        html_element(output, "", finding->message, "</summary>\n");
        struct output evidence = {.is_held = true};
        print_evidence(&evidence, page->inspection, finding);
        html_preformatted(output, &evidence);
        output_string(output, "</details>\n");
    }
    if (findings->count > SHOWN_FINDING_LIMIT)
        output_format(output, "<p>And %zu more, which <code>coro doctor --json</code> lists.</p>\n",
                      findings->count - SHOWN_FINDING_LIMIT);
}

static void print_findings(struct output *output, const struct page *page)
{
    const struct diagnosis *diagnosis = page->diagnosis;
    output_string(output, "<section id=\"findings\">\n<h2>Findings</h2>\n");
    SCOPED(text_deinit) struct text summary = {0};
    format_diagnosis_summary(diagnosis, &summary);
    if (diagnosis->findings.count == 0)
        html_element(output, "<p>", summary.chars, "</p>\n");
    print_finding_list(output, page, &diagnosis->findings);
    print_finding_list(output, page, &diagnosis->suspects);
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

static void print_crash(struct output *output, const struct page *page)
{
    const struct thread *thread = crashed_thread(page->inspection->target);
    if (!thread)
        return;
    SCOPED(arena_deinit) struct arena arena = {0};
    const struct trace *trace = trace_thread(page->inspection->tracer, thread);
    output_format(output, "<section id=\"crash\">\n<h2>The crash, in thread %d</h2>\n", thread->id);
    struct trace_context context = trace_context(page->inspection, trace, &arena);
    if (context.has_task && page->with_values) {
        SCOPED(text_deinit) struct text task = {0};
        format_task(&context.task, &task);
        html_element(output, "<p>In ", task.chars, "</p>\n");
    }
    print_crash_frames(output, page, trace, &arena);
    if (page->with_values && trace->frame_count <= CRASH_FRAME_LIMIT) {
        struct output lines = page_variables(page, trace);
        output_string(output, "<details><summary>With variables</summary>\n");
        html_preformatted(output, &lines);
        output_string(output, "</details>\n");
    }
    output_string(output, "</section>\n");
}

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    return compare_u64(b->count, a->count) ?: compare_u64(a->sample, b->sample);
}

// These are counted among the coroutines, but are in no chain.
static void print_idle_frames(struct output *output, const struct page *page)
{
    const struct snapshot *snapshot = inspection_snapshot(page->inspection);
    SCOPED(census_deinit) struct census census;
    census_init(&census, snapshot);
    vector_sort(&census.sites, compare_sites);
    size_t rows = 0;
    vector_each (site, &census.sites) {
        const struct coroutine *sample = &snapshot->coroutines[site->sample];
        if (sample->state != COROUTINE_UNSTARTED && sample->state != COROUTINE_FINISHED)
            continue;
        if (rows++ == 0)
            output_string(output, "<section id=\"idle\">\n<h2>Not yet started, or finished and "
                                  "not destroyed</h2>\n<table class=\"frames\">\n");
        if (rows > IDLE_ROW_LIMIT) {
            print_note_row(output, "and more, which `coro stats` shows");
            break;
        }
        SCOPED(coroutine_cells_deinit) struct coroutine_cells cells;
        coroutine_cells_init(&cells, page->inspection, sample);
        output_format(output, "<tr><td><b>%u</b></td>", site->count);
        html_element(output, "<td><span class=\"function\">", text_string(&cells.function),
                     "</span> ");
        output_format(output, "<span class=\"label\">[%s%s]</span></td>",
                      coroutine_state_name(sample->state),
                      site->inferred_count == site->count ? "?" : "");
        html_element(output, "<td class=\"place\">", text_string(&cells.place), "</td></tr>\n");
    }
    output_string(output, rows > 0 ? "</table>\n</section>\n" : "");
}

static void print_chains(struct output *output, const struct page *page)
{
    bool has_chains = page->profile->chain_count > 0;
    output_string(output, "<section id=\"chains\">\n<h2>Where coroutines wait</h2>\n");
    if (page->diagnosis->blind_spot)
        html_element(output, has_chains ? "<p>There may be more: " : "<p>This is not known: ",
                     page->diagnosis->blind_spot, ".</p>\n");
    else if (!has_chains)
        output_string(output, warning_count() > 0
                                  ? "<p>None was found, but see the limits at the top.</p>\n"
                                  : "<p>No coroutine is suspended or running.</p>\n");
    output_format(
        output,
        "<noscript><p>The flame graph and the groups need JavaScript.</p></noscript>\n"
        "<div%s>\n<div id=\"flame\"></div>\n<p id=\"hint\" class=\"faint\">Each box awaits those "
        "below it, and its width is their number. Click one to zoom in.</p>\n"
        "<p id=\"narrow\" class=\"faint\"></p>\n<button id=\"reset\" hidden>Reset zoom</button>\n"
        "<h2>Groups of identical chains</h2>\n<div id=\"groups\"></div>\n"
        "<button id=\"more\" hidden>Show more</button>\n</div>\n</section>\n",
        has_chains ? "" : " hidden");
}

void print_page(struct output *output, const struct page *page)
{
    // The top of the page lists the warnings, some of which arise while the rest is written.
    struct output rest = {.is_held = true};
    output_format(
        &rest,
        "<div class=\"controls\"><input id=\"search\" type=\"search\" "
        "autocomplete=\"off\" aria-label=\"Search\" placeholder=\"Search functions, files, "
        "%s\">\n<span id=\"status\" class=\"faint\" role=\"status\"></span></div>\n",
        page->with_values ? "tasks and values" : "labels and source");
    print_crash(&rest, page);
    print_findings(&rest, page);
    output_string(&rest, "<section id=\"tasks\" hidden>\n<h2>Tasks</h2>\n"
                         "<div id=\"task-rows\"></div>\n</section>\n");
    print_page_data(&rest, page);
    print_chains(&rest, page);
    print_idle_frames(&rest, page);

    print_head(output, page);
    print_summary(output, page);
    output_string(output, rest.buffer.chars);
    text_deinit(&rest.buffer);
    output_string(output, "<script>\n");
    output_string(output, page_js);
    output_string(output, "</script>\n</body>\n</html>\n");
}
