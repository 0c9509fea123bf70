#include "model/cxx/running/awaiting_line.h"

#include <limits.h>

#include "code/callee.h"
#include "model/cxx/body/body.h"
#include "model/cxx/catalog.h"

enum purpose {
    PURPOSE_OTHER,
    PURPOSE_STARTS_CHILD,
    PURPOSE_DESTROYS,
    PURPOSE_ENDS_COROUTINE, // this truly is at the closing brace
};

// A walk from the step in question to the nearest await.
struct walk_to_await {
    const struct body *body;
    int first_line, last_line; // of the author's code on the way
    const struct cxx_point *found;
};

struct correction {
    int line; // 0 for none
    const struct reason *reason;
};

static bool is_at_closing_brace(const struct cxx_type *type, struct source_place place)
{
    return place.line == type->last_line && place.column == type->last_column;
}

static enum purpose purpose_of(const struct body *body, uint32_t step)
{
    static const char *const endings[] = {"return_void",     "final_suspend", "unhandled_exception",
                                          "operator delete", "__cxa_",        "_Unwind_"};
    const struct part *part = &body->resume;
    const struct function_info *inlined = part->annotations[step].inlined
                                              ? scope_function_info(part->annotations[step].inlined)
                                              : NULL;
    const char *symbol = inlined                         ? inlined->linkage_name
                         : flow_calls(&part->flow, step) ? flow_callee_name(&part->flow, step)
                                                         : NULL;
    const char *name = inlined  ? inlined->name
                       : symbol ? debuginfo_source_name(debuginfo_of_code(part->flow.code), symbol)
                                : NULL;
    for (size_t i = 0; name && i < COUNT_OF(endings); i++)
        if (strstr(name, endings[i]))
            return PURPOSE_ENDS_COROUTINE;
    if (name && strchr(name, '~'))
        return PURPOSE_DESTROYS;
    return symbol && catalog_named(cxx_model_of(body->type->base.model), symbol,
                                   body->type->resume.address)
               ? PURPOSE_STARTS_CHILD
               : PURPOSE_OTHER;
}

static void note_line(struct walk_to_await *walk, const struct annotation *annotation)
{
    if (annotation->call != CALL_OTHER ||
        annotation->place.line <= walk->body->type->declared.line ||
        is_at_closing_brace(walk->body->type, annotation->place))
        return;
    walk->first_line =
        annotation->place.line < walk->first_line ? annotation->place.line : walk->first_line;
    walk->last_line =
        annotation->place.line > walk->last_line ? annotation->place.line : walk->last_line;
}

static bool seek_suspension(void *context, struct part *part, uint32_t step)
{
    struct walk_to_await *walk = context;
    if (walk->found)
        return false;
    note_line(walk, &part->annotations[step]);
    if (!part->annotations[step].stores_index)
        return true;
    vector_each (site, &walk->body->sites)
        if (site->store == step && site->owns_store &&
            site->ordinal < walk->body->type->point_count)
            walk->found = &walk->body->type->points[site->ordinal];
    return false;
}

static bool seek_resumption(void *context, struct part *part, uint32_t step)
{
    struct walk_to_await *walk = context;
    const struct annotation *annotation = &part->annotations[step];
    if (walk->found || annotation->stores_index || annotation->call == CALL_READY)
        return false;
    note_line(walk, annotation);
    if (annotation->resumes > 1 && annotation->resumes <= walk->body->type->point_count)
        walk->found = &walk->body->type->points[annotation->resumes - 1];
    return !annotation->resumes;
}

// The await, if the way to it passes no other statement.
static const struct cxx_point *find_await(struct body *body, uint32_t step,
                                          enum walk_direction direction)
{
    struct walk_to_await walk = {body, .first_line = INT_MAX};
    part_walk(&body->resume, step, direction,
              direction == WALK_FORWARDS ? seek_suspension : seek_resumption, &walk);
    if (!walk.found || !walk.found->base.place.line)
        return NULL;
    int line = walk.found->base.place.line;
    int start = walk.found->has_statement ? walk.found->statement_line : line;
    return walk.first_line >= start && (direction == WALK_FORWARDS || walk.last_line <= line)
               ? walk.found
               : NULL;
}

static bool has_statement_ahead(struct body *body, uint32_t step)
{
    struct walk_to_await walk = {body, .first_line = INT_MAX};
    part_walk(&body->resume, step, WALK_FORWARDS, seek_suspension, &walk);
    return walk.found || (walk.last_line > 0 && walk.last_line < body->type->last_line);
}

static struct correction find_correction(struct body *body, uint32_t step)
{
    enum purpose purpose = purpose_of(body, step);
    if (purpose == PURPOSE_ENDS_COROUTINE || body->resume.annotations[step].call != CALL_OTHER)
        return (struct correction){0};
    const struct cxx_point *next = find_await(body, step, WALK_FORWARDS);
    const struct cxx_point *last = find_await(body, step, WALK_BACKWARDS);
    // The last statement's temporaries cannot be told from the function's own locals.
    if (purpose == PURPOSE_DESTROYS && last && !has_statement_ahead(body, step))
        last = NULL;
    if (purpose == PURPOSE_DESTROYS || !next)
        return (struct correction){
            last ? last->base.place.line : 0,
            REASON(UNCONFIRMED, "GCC credits the call to the closing brace, and it comes just "
                                "after that line's await")};
    bool has_rival =
        last && last->base.place.line != next->base.place.line && purpose != PURPOSE_STARTS_CHILD;
    if (has_rival)
        return (struct correction){
            next->base.place.line,
            REASON(UNCONFIRMED, "GCC credits the call to the closing brace, and it lies between "
                                "that line's await and the one before")};
    return (struct correction){next->base.place.line,
                               point_line_is_doubtful(&next->base)
                                   ? next->line_reason
                                   : REASON(CODE, "GCC credits the call to the closing brace, but "
                                                  "it leads straight to that line's await")};
}

const struct reason *awaiting_line_correct(struct cxx_type *type, const struct native_frame *frame,
                                           struct claim *claim)
{
    if (type->compiler->records_keywords || !type->last_line ||
        !is_at_closing_brace(type, frame->source->place))
        return NULL;
    struct cxx_model *model = cxx_model_of(type->base.model);
    struct correction *correction = map_get(&model->corrections, frame->activation->pc);
    if (!correction) {
        struct body body;
        body_read(&body, type);
        uint32_t step = flow_step_at(&body.resume.flow, frame->activation->pc);
        correction = ARENA_NEW(&model->arena, struct correction);
        if (step != NO_STEP)
            *correction = find_correction(&body, step);
        body_deinit(&body);
        map_insert(&model->corrections, frame->activation->pc)->pointer = correction;
    }
    claim->line = correction->line;
    if (correction->line && !reason_is_certain(correction->reason))
        claim->coroutine.flags |= COROUTINE_LINE_INFERRED;
    return correction->line ? correction->reason : NULL;
}
