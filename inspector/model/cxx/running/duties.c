#include "model/cxx/running/duties.h"

#include "model/cxx/body/body.h"
#include "model/cxx/running/claim.h"
#include "model/cxx/running/remains.h"
#include "model/cxx/running/rethrow.h"

static bool is_called_by_ramp(const struct cxx_type *type, const struct native_frame *frame)
{
    const struct activation *caller = frame->activation->caller;
    const struct symbol *symbol =
        caller ? debuginfo_symbol_at(cxx_context(type)->debuginfo, caller->pc) : NULL;
    return symbol && same_string(symbol->name, type->ramp_name);
}

static enum duty duty_of(struct model *model, const struct native_frame *frame,
                         const struct coroutine *running)
{
    if (running) {
        const struct cxx_type *type = cxx_type_of(running->point->type);
        if (running->flags & CXX_BEING_DESTROYED)
            return DUTY_DESTROYS;
        if (cxx_created_by(model, frame) || is_called_by_ramp(type, frame))
            return DUTY_CREATES;
        if (!running->address)
            return DUTY_NONE;
        // Before version 15, GCC stores no index before the first suspension.
        enum cxx_point_kind kind = cxx_point_of(running)->kind;
        if (kind == CXX_POINT_UNKNOWN && type->compiler->keeps_all_points &&
            !type->has_unseen_stores)
            return DUTY_CREATES;
        return kind == CXX_POINT_INITIAL ? DUTY_STARTS : DUTY_NONE;
    }
    const char *function = frame->source->function;
    if (!function)
        return DUTY_NONE;
    if (ends_with(function, "::await_suspend") || strstr(function, "::await_suspend<"))
        return DUTY_SUSPENDS;
    bool resumes = starts_with(function, "std::") && strstr(function, "::coroutine_handle<") &&
                   (ends_with(function, ">::resume") || ends_with(function, ">::operator()"));
    return resumes ? DUTY_RESUMES : DUTY_NONE;
}

static bool remains_at(struct model *model, uint64_t address, struct remains *out)
{
    return remains_identify(cxx_model_of(model), address, NULL, out);
}

static bool note_call(void *context, struct part *part, uint32_t step)
{
    struct address_vector *calls = context;
    const struct annotation *annotation = &part->annotations[step];
    if (flow_calls(&part->flow, step))
        vector_push(calls, part->flow.steps.items[step].instruction.address);
    // A ramp that is inlined goes on into its caller's code.
    return !annotation->resumes && (!part->scope || part->scope->kind != SCOPE_INLINED ||
                                    !flow_calls(&part->flow, step) || annotation->place.line);
}

static void suspending_calls(struct model *model, const struct suspend_point *base,
                             struct address_vector *out)
{
    (void)model;
    struct cxx_type *type = cxx_type_of(base->type);
    const struct cxx_point *point = CONTAINER_OF(base, struct cxx_point, base);
    struct body body;
    body_read(&body, type);
    vector_each (site, &body.sites) {
        bool is_there =
            site->ordinal < type->point_count &&
            &type->points[site->ordinal] - type->points[site->ordinal].copy_distance == point;
        if (is_there || point->kind == CXX_POINT_UNKNOWN)
            part_walk(site->part, site->store, WALK_FORWARDS, note_call, out);
    }
    // With a single suspend point there may be no index, and so no place to start from.
    for (int i = 0; body.sites.count == 0 && i < 2; i++) {
        struct part *part = i == 0 ? &body.resume : &body.ramp;
        for (uint32_t step = 0; step < part->flow.steps.count; step++)
            note_call(out, part, step);
    }
    body_deinit(&body);
}

const struct postmortem_ops cxx_postmortem = {
    .duty = duty_of,
    .remains = remains_at,
    .exception_path = rethrow_find_path,
    .suspending_calls = suspending_calls,
};
