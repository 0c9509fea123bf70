#include "model/corolib/duties.h"

#include "model/corolib/records.h"

// The library passes its complaint to coro_misuse_(), which prints it and aborts.
static bool complains_of_resuming(struct model *model, const struct native_frame *frame)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    SCOPED(text_deinit) struct text complaint = {0};
    struct target *target = model->context->target;
    uint64_t address;
    if (frame->source->scope)
        variables_of_frame(frame->source, frame->activation, &arena, &variables);
    vector_each (variable, &variables)
        if (same_string(variable->name, "what") &&
            object_integer(target, variable->object, &address))
            reader_string(target->reader, address, KIB, &complaint);
    return starts_with(text_string(&complaint), "resumed") ||
           strstr(text_string(&complaint), "woken twice");
}

static enum duty duty_of(struct model *model, const struct native_frame *frame,
                         const struct coroutine *running)
{
    static const char *const resumers[] = {"coro_resume",       "coro_resume_with", "coro_next_",
                                           "coro_resume_leaf_", "coro_trampoline_", "coro_call_"};
    const char *function = frame->source->function;
    if (running)
        return running->address && corolib_point_of(running->point)->record.kind == CORO_POINT_START
                   ? DUTY_STARTS
                   : DUTY_NONE;
    if (same_string(function, "coro_resume_finished_") ||
        (same_string(function, "coro_misuse_") && complains_of_resuming(model, frame)))
        return DUTY_REFUSES;
    for (size_t i = 0; i < COUNT_OF(resumers); i++)
        if (same_string(function, resumers[i]))
            return DUTY_RESUMES;
    return DUTY_NONE;
}

const struct postmortem_ops corolib_postmortem = {.duty = duty_of};
