#include "report/trace_context.h"

#include <inttypes.h>

#include "analysis/doctor/doctor.h"

// The outermost frame of the innermost chain.
static const struct coroutine *first_root(const struct trace *trace)
{
    size_t i = 0;
    while (i < trace->frame_count && !trace->frames[i].coroutine)
        i++;
    while (i + 1 < trace->frame_count && trace->frames[i + 1].link == TRACE_AWAITED_BY &&
           !(trace->frames[i].coroutine->flags & COROUTINE_STARTS_TASK))
        i++;
    return i < trace->frame_count ? trace->frames[i].coroutine : NULL;
}

struct trace_context trace_context(struct inspection *inspection, const struct trace *trace,
                                   struct arena *arena)
{
    struct trace_context context = {0};
    const struct thread *thread = trace->thread;
    if (thread && thread->signal) {
        SCOPED(text_deinit) struct text name = {0};
        format_signal(thread->signal, &name);
        context.signal = arena_string(arena, name.chars);
        SCOPED(text_deinit) struct text exception = {0};
        if (models_exception(&inspection->models, thread, &exception))
            context.exception = arena_string(arena, text_string(&exception));
        SCOPED(diagnosis_deinit) struct diagnosis diagnosis;
        const struct finding *finding = diagnose_crash(inspection, thread, &diagnosis);
        if (finding) {
            context.diagnosis_kind = finding_kind_name(finding->kind);
            context.diagnosis = arena_string(arena, finding->message);
        }
    }
    const struct coroutine *root = first_root(trace);
    context.has_task = root && root->address && coroutine_task(root, arena, &context.task);
    const struct coroutine *innermost = trace->frame_count > 0 ? trace->frames[0].coroutine : NULL;
    if (!thread && trace->host)
        innermost = trace->host;
    context.has_wait = innermost && coroutine_wait(innermost, true, arena, &context.wait);
    return context;
}

const char *trace_frame_module(struct inspection *inspection, const struct trace_frame *frame)
{
    const struct module *module =
        frame->native ? target_module_at(inspection->target, frame->native->activation->pc) : NULL;
    return module ? module->path : NULL;
}

const char *trace_repeats_text(const struct trace_frame *frame, struct arena *arena)
{
    if (frame->period == 0)
        return arena_format(arena, "... %" PRIu64 " more frames are left out", frame->repeats);
    return arena_format(arena, "... %" PRIu64 " more frames repeat the last %" PRIu64,
                        frame->repeats, frame->period);
}

bool trace_frame_is_folded(const struct trace_frame *frame)
{
    return frame->native &&
           (frame->coroutine ? frame->coroutine->flags & COROUTINE_FUNCTION_INFERRED
                             : frame->native->source->is_folded);
}
