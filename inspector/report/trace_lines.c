#include "report/trace_lines.h"

static bool is_link_inferred(const struct trace_frame *frame)
{
    const struct coroutine *inner = frame[-1].coroutine;
    return frame->link == TRACE_AWAITED_BY && inner && inner->flags & COROUTINE_LINKS_INFERRED;
}

// `previous` is the line before the one that this frame starts.
static const char *link_text(const struct trace *trace, const struct trace_frame *frame,
                             const struct trace_line *previous)
{
    switch (frame->link) {
    case TRACE_AWAITED_BY:
        if (is_link_inferred(frame))
            return "awaited by (inferred)";
        return previous->first > 0 && trace->frames[previous->first].link == TRACE_AWAITED_BY
                   ? NULL
                   : "awaited by";
    case TRACE_RESUMED_BY:
        return "resumed by";
    case TRACE_INTERRUPTED:
        return "called by a signal, which interrupted";
    case TRACE_SWITCHED_BY:
        return "switched to by";
    case TRACE_CALLED_BY:
        break;
    }
    return NULL;
}

static bool has_crashed(const struct trace *trace)
{
    return trace->thread && trace->thread->signal;
}

// Where a signal struck always shows, and so does what repeats, since a count of it follows.
static bool may_fold(const struct trace *trace, size_t index)
{
    const struct trace_frame *frame = &trace->frames[index];
    return frame->library && frame->link != TRACE_INTERRUPTED && !frame->repeats &&
           !(index == 0 && has_crashed(trace));
}

// A run ends where the words before the next frame would tell something new.
static bool continues_run(const struct trace *trace, size_t first, size_t index)
{
    const struct trace_frame *frame = &trace->frames[index];
    bool is_resumer = trace->frames[first].link == TRACE_RESUMED_BY;
    if (!may_fold(trace, index) || is_link_inferred(frame))
        return false;
    if (frame->link == TRACE_AWAITED_BY)
        return is_resumer || !frame[-1].native;
    return frame->link == TRACE_CALLED_BY || (frame->link == TRACE_RESUMED_BY && is_resumer);
}

// With none of the user's frames there is nothing else to read, except in an idle thread.
static bool is_worth_folding(const struct trace *trace)
{
    for (size_t i = 0; i < trace->frame_count; i++)
        if (!trace->frames[i].library)
            return true;
    return trace->thread && !has_crashed(trace);
}

static void fold_run(struct inspection *inspection, const struct trace *trace,
                     struct trace_line *line)
{
    struct library_run run = {0};
    size_t next = line->first;
    do {
        const struct trace_frame *frame = &trace->frames[line->last = next++];
        library_run_add(&run,
                        runtimes_operation(&inspection->runtimes, frame->library, frame->function));
    } while (next < trace->frame_count && continues_run(trace, line->first, next));
    bool has_caller = next < trace->frame_count && trace->frames[next].link != TRACE_SWITCHED_BY;
    line->operation = library_run_operation(&run, has_caller);
}

void trace_lines_read(struct inspection *inspection, const struct trace *trace,
                      bool with_library_frames, struct trace_lines *out)
{
    bool folds = !with_library_frames && is_worth_folding(trace);
    for (size_t i = 0; i < trace->frame_count; i = vector_last(out)->last + 1) {
        struct trace_line line = {i, i};
        if (i > 0)
            line.link = link_text(trace, &trace->frames[i], vector_last(out));
        if (folds && may_fold(trace, i))
            fold_run(inspection, trace, &line);
        vector_push(out, line);
    }
}

void trace_line_format_number(const struct trace_line *line, struct text *out)
{
    text_format(out, "#%zu", line->first);
    if (line->last > line->first)
        text_format(out, "-%zu", line->last);
}

void trace_line_format_run(const struct trace_line *line, struct text *out)
{
    operation_format(line->operation, line->last - line->first + 1, out);
}
