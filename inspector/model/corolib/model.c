// The model of corolib's coroutines. corolib/include/corolib/format.h is what it reads.
#include <corolib/frame.h>

#include "model/corolib/contents.h"
#include "model/corolib/duties.h"
#include "model/corolib/failures.h"
#include "model/corolib/running.h"
#include "model/corolib/tasks.h"
#include "model/corolib/waits.h"
#include "model/models.h"

extern const struct model_ops corolib_model;

static struct error *create(const struct model_context *context, struct model **out)
{
    struct corolib *corolib = NEW(struct corolib);
    corolib->base = (struct model){&corolib_model, context};
    corolib->target = context->target;
    *out = &corolib->base;
    return NULL;
}

static void destroy(struct model *model)
{
    struct corolib *corolib = corolib_of(model);
    records_deinit(corolib);
    map_deinit(&corolib->sites);
    arena_deinit(&corolib->arena);
    free(corolib);
}

static void markers(struct model *model, struct marker_vector *out)
{
    struct corolib *corolib = corolib_of(model);
    records_read_all(corolib);
    vector_each (table, &corolib->tables) {
        struct range section = (*table)->section;
        vector_push(
            out, (struct marker){section.start, section.end - sizeof(coro_point), model, *table});
    }
}

// The tracer makes up a point for a running coroutine whose frame was not found.
static bool has_record(const struct suspend_point *point)
{
    const struct corolib_type *type = corolib_type_of(point->type);
    for (size_t i = 0; i < type->point_count; i++)
        if (&type->points[i]->base == point)
            return true;
    return false;
}

static void locate(struct model *model, struct suspend_point *base)
{
    struct corolib *corolib = corolib_of(model);
    if (base->place.line || !has_record(base))
        return;
    const coro_point *record = &corolib_point_of(base)->record;
    const char *file = corolib_string(corolib, record->file, &corolib->arena);
    base->label = corolib_string(corolib, record->label, &corolib->arena);
    base->place.file = corolib_whole_path(corolib, file, ADDRESS(record->resume));
    base->place.line = (int)record->line;
}

static void types(struct model *model, void (*visit)(void *, const struct coroutine_type *),
                  void *context)
{
    struct corolib *corolib = corolib_of(model);
    records_read_all(corolib);
    vector_each (table, &corolib->tables)
        vector_each (type, &(*table)->types)
            visit(context, &type->base);
}

static void explain_coroutine(struct model *model, const struct coroutine *coroutine,
                              const struct native_frame *running, struct explanation *out)
{
    corolib_explain_frame(model, *coroutine, out);
    if (running)
        explain(out, ABOUT_LINE,
                REASON(RECORD, "the line table has it for the instruction that runs"), "line %d",
                running->source->place.line);
    else
        explain(out, ABOUT_LINE, REASON(RECORD, "corolib's record of the suspend point has it"),
                "line %d", point_located(coroutine->point)->place.line);
    struct wait wait;
    if (coroutine_wait(coroutine, true, out->arena, &wait) && wait.description)
        explain(out, ABOUT_WAITS_FOR, REASON(RECORD, "the library recorded that as it suspended"),
                "%s", wait.description);
    corolib_explain_variables(model, coroutine, out);
}

static bool resume_site(struct model *model, const struct coroutine_type *base,
                        struct resume_site *out)
{
    const struct corolib_type *type = corolib_type_of(base);
    *out = (struct resume_site){
        .entry = type->resume,
        .frame_register = architecture.arguments[0],
        .destroys_through_entry = true,
        .mode_register = architecture.arguments[1],
        .destroy_mode = CORO_DESTROYING_,
        .frame_type = corolib_frame_type(corolib_of(model), type),
    };
    return true;
}

static bool point_mark(struct model *model, const struct suspend_point *base,
                       struct point_mark *out)
{
    (void)model;
    const struct corolib_point *point = corolib_point_of(base);
    *out = (struct point_mark){offsetof(coro_header, state), WORD_SIZE, point->address};
    return point->record.kind != CORO_POINT_FINISHED && point->record.kind != CORO_POINT_FAILED;
}

const struct model_ops corolib_model = {
    .name = "corolib",
    .create = create,
    .destroy = destroy,
    .markers = markers,
    .decode = corolib_decode,
    .decode_at = corolib_decode_at,
    .confirm = corolib_confirm,
    .is_plainly_alive = corolib_is_plainly_alive,
    .awaiters = corolib_awaiters,
    .is_plain_link = corolib_is_plain_link,
    .is_plain_root = corolib_is_plain_root,
    .wait = corolib_wait,
    .task = corolib_task,
    .exception = corolib_exception,
    .claim = corolib_claim,
    .postmortem = &corolib_postmortem,
    .locate = locate,
    .variables = corolib_variables,
    .types = types,
    .layout = corolib_layout,
    .explain = explain_coroutine,
    .explain_absence = corolib_explain_absence,
    .resume_site = resume_site,
    .point_mark = point_mark,
};
