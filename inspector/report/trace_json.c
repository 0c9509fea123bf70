#include "report/coroutine_report.h"
#include "report/trace_context.h"
#include "report/trace_report.h"

static const char *link_name(enum trace_link link)
{
    static const char *const names[] = {
        [TRACE_CALLED_BY] = "called",     [TRACE_AWAITED_BY] = "awaited",
        [TRACE_RESUMED_BY] = "resumed",   [TRACE_INTERRUPTED] = "interrupted",
        [TRACE_SWITCHED_BY] = "switched",
    };
    return names[link];
}

static void put_frame(struct json *json, struct inspection *inspection,
                      const struct trace_view *view, size_t index)
{
    const struct trace_frame *frame = &view->trace->frames[index];
    json_begin_object(json, NULL);
    json_put_string(json, "kind", frame->coroutine ? "coroutine" : "native");
    json_put_string(json, "function", frame->function);
    json_put_place(json, frame->place);
    json_put_bool(json, "library", frame->library != NULL);
    json_put_string(json, "link", index > 0 ? link_name(frame->link) : NULL);
    if (frame->coroutine) {
        json_put_address(json, "address", frame->coroutine->address);
        json_put_state(json, frame->coroutine);
    } else {
        static const char *const keys[] = {"function", "file", "line"};
        json_begin_array(json, "inferred");
        for (size_t i = 0; trace_frame_is_folded(frame) && i < COUNT_OF(keys); i++)
            json_put_string(json, NULL, keys[i]);
        json_end_array(json);
    }
    if (frame->native) {
        json_put_word(json, "pc", registers_pc(&frame->native->activation->registers));
        json_put_string(json, "module", trace_frame_module(inspection, frame));
        json_put_bool(json, "inlined", frame->native->source->is_inlined);
    }
    if (frame->repeats) {
        json_put_known(json, "repeats", frame->repeats);
        json_put_known(json, "period", frame->period);
    }
    if (view->with_variables) {
        SCOPED(arena_deinit) struct arena arena = {0};
        SCOPED(vector_deinit) struct variable_vector variables = {0};
        json_put_string(json, "note", trace_frame_variables(frame, &arena, &variables));
        json_put_variables(json, inspection, &variables);
    }
    json_end_object(json);
}

static void put_threads(struct json *json, const struct trace_view *view,
                        const struct trace_context *context)
{
    const struct thread *thread = view->trace->thread;
    json_begin_object(json, "thread");
    json_put_number(json, "id", thread->id);
    json_put_string(json, "name", thread->name[0] ? thread->name : NULL);
    json_put_string(json, "signal", context->signal);
    json_put_string(json, "exception", context->exception);
    json_end_object(json);
    if (context->diagnosis) {
        json_begin_object(json, "diagnosis");
        json_put_string(json, "kind", context->diagnosis_kind);
        json_put_string(json, "message", context->diagnosis);
        json_end_object(json);
    }
    json_begin_array(json, "thread_ids");
    for (size_t i = 0; i < view->count; i++)
        json_put_number(json, NULL, view->thread_ids ? view->thread_ids[i] : thread->id);
    json_end_array(json);
}

void json_put_trace(struct json *json, struct inspection *inspection, const struct trace_view *view)
{
    const struct trace *trace = view->trace;
    SCOPED(arena_deinit) struct arena arena = {0};
    struct trace_context context = trace_context(inspection, trace, &arena);
    json_begin_object(json, NULL);
    json_put_known(json, "count", view->count);
    if (view->inferred_count)
        json_put_known(json, "inferred_count", view->inferred_count);
    if (trace->thread)
        put_threads(json, view, &context);
    if (trace->host)
        json_put_address(json, "fiber", trace->host->address);
    if (context.has_task)
        json_put_task(json, &context.task);
    if (context.has_wait)
        json_put_wait(json, &context.wait);
    json_begin_array(json, "frames");
    for (size_t i = 0; i < trace->frame_count; i++)
        put_frame(json, inspection, view, i);
    json_end_array(json);
    json_put_string(json, "end_reason", trace->end_reason);
    json_end_object(json);
}
