#include <inttypes.h>

#include "base/map.h"
#include "report/coroutine_report.h"
#include "report/trace_context.h"
#include "report/trace_lines.h"
#include "report/trace_report.h"

enum {
    // Longer cells push their own line out, not the whole table.
    FUNCTION_WIDTH_LIMIT = 44,
    LEFT_WIDTH_LIMIT = 72,
    THREADS_NAMED = 8,
    GAP = 2,
};

struct row {
    const char *number, *function, *arguments, *label, *address, *place;
    bool is_folded;
};

struct widths {
    size_t number, function, label;
    size_t left; // all that comes between the number and the place
};

static struct row make_frame_row(struct inspection *inspection, const struct trace_frame *frame,
                                 struct arena *arena)
{
    SCOPED(coroutine_cells_deinit) struct coroutine_cells cells = {0};
    SCOPED(text_deinit) struct text arguments = {0};
    const struct coroutine *coroutine = frame->coroutine;
    const char *module = trace_frame_module(inspection, frame);
    format_function(frame->function, &cells.function);
    if (coroutine)
        format_label(coroutine, &cells.label);
    if (coroutine && !frame->native)
        format_coroutine_place(inspection, coroutine, &cells.place);
    else
        format_place(frame->place, &cells.place);
    if (coroutine && frame->native && coroutine_line_is_doubtful(coroutine))
        text_append(&cells.place, " (line inferred)");
    if (cells.place.length == 0 && module)
        text_format(&cells.place, "in %s", path_name(module));
    if (trace_frame_is_folded(frame))
        text_append(&cells.place, " (function inferred)");

    if (!coroutine && frame->native && !frame->function) {
        text_format(&arguments, " at 0x%" PRIx64,
                    registers_pc(&frame->native->activation->registers));
    } else if (!coroutine && frame->native &&
               !module_is_runtime(
                   target_module_at(inspection->target, frame->native->activation->pc))) {
        // The runtime's arguments would cost more to read than the rest of a crash's backtrace.
        SCOPED(vector_deinit) struct variable_vector variables = {0};
        trace_frame_variables(frame, arena, &variables);
        format_arguments(inspection, &variables, &arguments);
    }
    return (struct row){
        .function = arena_string(arena, text_string(&cells.function)),
        .arguments = arena_string(arena, text_string(&arguments)),
        .label = arena_string(arena, cells.label.chars),
        .address = coroutine && coroutine->address
                       ? arena_string(arena, address_text(coroutine->address).chars)
                       : "",
        .place = arena_string(arena, text_string(&cells.place)),
    };
}

// It says where a thread rests, and gives the address of a chain's innermost coroutine.
static struct row make_folded_row(struct inspection *inspection, const struct trace *trace,
                                  const struct trace_line *line, struct arena *arena)
{
    SCOPED(text_deinit) struct text name = {0};
    trace_line_format_run(line, &name);
    struct row row = {
        .function = arena_string(arena, name.chars), "", .place = "", .is_folded = true};
    const struct trace_frame *first = &trace->frames[line->first];
    const char *inner =
        runtimes_operation(&inspection->runtimes, first->library, first->function).name;
    if (line->first == 0 && first->coroutine && first->coroutine->address)
        row.arguments = arena_format(arena, "  %s", address_text(first->coroutine->address).chars);
    else if (line->first == 0 && trace->thread && inner &&
             !same_string(inner, line->operation.name))
        row.arguments = arena_format(arena, ", in %s", inner);
    return row;
}

static struct row make_row(struct inspection *inspection, const struct trace *trace,
                           const struct trace_line *line, struct arena *arena)
{
    SCOPED(text_deinit) struct text number = {0};
    trace_line_format_number(line, &number);
    struct row row = line->operation.library
                         ? make_folded_row(inspection, trace, line, arena)
                         : make_frame_row(inspection, &trace->frames[line->first], arena);
    row.number = arena_string(arena, number.chars);
    return row;
}

static void widen(size_t *width, size_t needed, size_t limit)
{
    if (needed <= limit && needed > *width)
        *width = needed;
}

static struct widths measure(const struct row *rows, size_t count)
{
    struct widths widths = {.number = 2};
    size_t address = 0;
    for (const struct row *row = rows; row < rows + count; row++) {
        size_t function = count_characters(row->function);
        widen(&widths.number, strlen(row->number), SIZE_MAX);
        if (row->label) {
            widen(&widths.function, function, FUNCTION_WIDTH_LIMIT);
            widen(&widths.label, count_characters(row->label), FUNCTION_WIDTH_LIMIT);
            widen(&address, strlen(row->address), SIZE_MAX);
        } else if (!row->is_folded) {
            widen(&widths.left, function + count_characters(row->arguments), LEFT_WIDTH_LIMIT);
        }
    }
    if (widths.label > 0)
        widen(&widths.left, widths.function + GAP + widths.label + GAP + address, SIZE_MAX);
    return widths;
}

// Moves on to a column, or just leaves a gap if the line is already past it.
static void move_to(struct output *output, size_t *column, size_t wanted)
{
    size_t spaces = wanted > *column + GAP ? wanted - *column : GAP;
    output_spaces(output, spaces);
    *column += spaces;
}

static void print_row(struct output *output, const struct row *row, const struct widths *widths)
{
    output_format(output, "%-*s  ", (int)widths->number, row->number);
    size_t column =
        output_styled(output, row->is_folded ? STYLE_FAINT : STYLE_FUNCTION, row->function);
    column += output_styled(output, row->is_folded ? STYLE_FAINT : STYLE_PLAIN, row->arguments);
    if (row->label) {
        move_to(output, &column, widths->function + GAP);
        column += output_styled(output, STYLE_LABEL, row->label);
        move_to(output, &column, widths->function + GAP + widths->label + GAP);
        column += output_styled(output, STYLE_ADDRESS, row->address);
    }
    if (*row->place)
        move_to(output, &column, widths->left + GAP);
    output_styled(output, STYLE_FILE, row->place);
    output_string(output, "\n");
}

void print_trace_frame(struct output *output, struct inspection *inspection,
                       const struct trace *trace, size_t index)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct row row = make_row(inspection, trace, &(struct trace_line){index, index}, &arena);
    print_row(output, &row, &(struct widths){.number = 2});
}

static void print_aside(struct output *output, size_t indent, enum style style, const char *text)
{
    output_spaces(output, indent);
    output_styled(output, style, text);
    output_string(output, "\n");
}

static void format_threads(const struct trace_view *view, const struct trace_context *context,
                           struct text *out)
{
    const struct thread *thread = view->trace->thread;
    if (view->count > 1) {
        text_format(out, "%" PRIu64 " threads:", view->count);
        for (size_t i = 0; i < min_u64(view->count, THREADS_NAMED); i++)
            text_format(out, "%s %d", i ? "," : "", view->thread_ids[i]);
        text_append(out, view->count > THREADS_NAMED ? ", ..." : "");
        return;
    }
    text_format(out, "Thread %d", thread->id);
    if (thread->name[0])
        text_format(out, " \"%s\"", thread->name);
    if (context->signal)
        text_format(out, ": %s", context->signal);
    if (context->signal && thread->has_fault_address)
        text_format(out, " at address 0x%" PRIx64, thread->fault_address);
}

static void format_chains(const struct trace_view *view, struct text *out)
{
    const struct trace *trace = view->trace;
    const struct coroutine *first = trace->frame_count ? trace->frames[0].coroutine : NULL;
    if (!trace->host && !first) {
        text_append(out, "From the given registers");
        return;
    }
    text_format(out, "%" PRIu64 " %s %s%s", view->count,
                coroutine_state_name((trace->host ? trace->host : first)->state),
                trace->host ? "fiber" : "chain", plural(view->count));
    if (view->inferred_count)
        text_format(out, " (%" PRIu64 " inferred, and perhaps dead)", view->inferred_count);
}

static void print_heading(struct output *output, struct inspection *inspection,
                          const struct trace_view *view, size_t indent, struct arena *arena)
{
    const struct trace *trace = view->trace;
    struct trace_context context = trace_context(inspection, trace, arena);
    SCOPED(text_deinit) struct text line = {0};
    if (trace->thread)
        format_threads(view, &context, &line);
    else
        format_chains(view, &line);
    if (view->count > 1 && (trace->host || context.has_task || context.has_wait))
        text_append(&line, ", such as");
    print_aside(output, 0, STYLE_HEADING, line.chars);

    if (context.exception)
        print_aside(output, indent, STYLE_ALERT,
                    arena_format(arena, "exception %s", context.exception));
    if (context.diagnosis)
        print_aside(output, indent, STYLE_ALERT,
                    arena_format(arena, "%s: %s", context.diagnosis_kind, context.diagnosis));
    if (trace->host)
        print_aside(output, indent, STYLE_PLAIN,
                    arena_format(arena, "on fiber 0x%" PRIx64, trace->host->address));
    if (context.has_task) {
        text_truncate(&line, 0);
        format_task(&context.task, &line);
        print_aside(output, indent, STYLE_PLAIN, line.chars);
    }
    if (context.has_wait && context.wait.description)
        print_aside(output, indent, STYLE_PLAIN,
                    arena_format(arena, "waits for %s", context.wait.description));
}

static void print_frame_variables(struct output *output, struct inspection *inspection,
                                  const struct trace_frame *frame, size_t indent,
                                  struct map *notes_given)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    const char *note = trace_frame_variables(frame, &arena, &variables);
    print_variables(output, inspection, &variables, indent);
    if (note && map_add(notes_given, hash_string(note)))
        print_aside(output, indent, STYLE_FAINT, note);
}

void print_trace(struct output *output, struct inspection *inspection,
                 const struct trace_view *view)
{
    const struct trace *trace = view->trace;
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(map_deinit) struct map own_notes = {0};
    SCOPED(vector_deinit) struct trace_lines lines = {0};
    trace_lines_read(inspection, trace, view->with_library_frames, &lines);
    struct row *rows = arena_allocate(&arena, lines.count, sizeof(*rows));
    for (size_t i = 0; i < lines.count; i++)
        rows[i] = make_row(inspection, trace, &lines.items[i], &arena);
    struct widths widths = measure(rows, lines.count);
    size_t indent = widths.number + GAP;

    print_heading(output, inspection, view, indent, &arena);
    for (size_t i = 0; i < lines.count; i++) {
        const struct trace_frame *frame = &trace->frames[lines.items[i].last];
        if (lines.items[i].link)
            print_aside(output, indent, STYLE_FAINT, lines.items[i].link);
        print_row(output, &rows[i], &widths);
        if (view->with_variables && !rows[i].is_folded)
            print_frame_variables(output, inspection, frame, indent + 4,
                                  view->notes_given ? view->notes_given : &own_notes);
        if (frame->repeats)
            print_aside(output, indent, STYLE_FAINT, trace_repeats_text(frame, &arena));
    }
    if (trace->end_reason)
        print_aside(output, indent, STYLE_ALERT,
                    arena_format(&arena, "incomplete: %s", trace->end_reason));
}
