#include "model/cxx/catalog.h"
#include "model/cxx/links/links.h"
#include "model/cxx/liveness/frames.h"
#include "model/cxx/liveness/liveness.h"
#include "model/cxx/liveness/stack_words.h"
#include "model/cxx/points/lines.h"
#include "model/cxx/running/claim.h"
#include "model/cxx/running/duties.h"
#include "model/cxx/running/exception.h"
#include "model/cxx/variables/variables.h"
#include "model/cxx/waits/waits.h"

extern const struct model_ops cxx_model;

static struct error *create(const struct model_context *context, struct model **out)
{
    struct cxx_model *model = NEW(struct cxx_model);
    model->base = (struct model){&cxx_model, context};
    model->links = links_create(context);
    model->waits = waits_create(context, model->links);
    *out = &model->base;
    return NULL;
}

static void destroy(struct model *base)
{
    struct cxx_model *model = cxx_model_of(base);
    waits_destroy(model->waits);
    links_destroy(model->links);
    catalog_deinit(model);
    stacks_forget(model);

    vector_deinit(&model->prefixes);
    map_deinit(&model->native_places);
    map_deinit(&model->corrections);
    map_deinit(&model->deleters);
    arena_deinit(&model->arena);
    free(model);
}

static void forget(struct model *model)
{
    waits_forget(cxx_model_of(model)->waits);
    links_forget(cxx_model_of(model)->links);
    stacks_forget(cxx_model_of(model));
}

static bool confirm(struct model *model, struct coroutine *coroutine)
{
    if (coroutine->point->type != &cxx_model_of(model)->unrecognised.base)
        return cxx_confirm(model, coroutine);
    struct coroutine found = {0};
    if (!cxx_decode_at(model, coroutine->address, &found))
        return false;
    *coroutine = found;
    return !(found.flags & COROUTINE_UNCONFIRMED) || cxx_confirm(model, coroutine);
}

static bool is_plain_link(struct model *model, struct coroutine *child,
                          const struct coroutine *parent)
{
    return link_is_plain(cxx_model_of(model)->links, child, parent);
}

static bool is_plain_root(struct model *model, const struct coroutine *coroutine)
{
    return link_is_plain_root(cxx_model_of(model)->links, coroutine);
}

static const char *awaiters(struct model *model, struct coroutine *coroutine,
                            struct address_vector *out)
{
    if (coroutine->flags & CXX_BEING_DESTROYED)
        return NULL;
    return links_awaiters(cxx_model_of(model)->links, coroutine, out);
}

static void review(struct model *model)
{
    links_review(cxx_model_of(model)->links);
}

static bool find_wait(struct model *model, const struct coroutine *coroutine, bool describe,
                      struct arena *arena, struct wait *out)
{
    return waits_find(cxx_model_of(model)->waits, coroutine, describe, arena, out);
}

static bool exception(struct model *model, const struct thread *thread, struct text *out)
{
    return exception_describe(model->context, thread, out);
}

static void types(struct model *base, void (*visit)(void *context, const struct coroutine_type *),
                  void *context)
{
    struct cxx_model *model = cxx_model_of(base);
    catalog_read_all(model);
    vector_each (type, &model->types) {
        cxx_prepare(*type);
        visit(context, &(*type)->base);
    }
}

static void explain_frame(struct model *model, const struct coroutine *coroutine,
                          const struct native_frame *running, struct explanation *out)
{
    const struct reason *recognised = cxx_type_of(coroutine->point->type)->recognised;
    if (recognised)
        explain(out, ABOUT_STATE, recognised,
                "it is a coroutine, though its module has no symbols");
    if (running) {
        cxx_explain_running(model, running, out);
    } else {
        cxx_explain_state(model, coroutine->address, out);
        lines_explain(cxx_point_of(coroutine), out);
    }
    if (!(coroutine->flags & CXX_BEING_DESTROYED))
        links_explain(cxx_model_of(model)->links, coroutine, out);
    cxx_explain_variables(coroutine, running, out);
}

static bool resume_site(struct model *model, const struct coroutine_type *base,
                        struct resume_site *out)
{
    (void)model;
    const struct cxx_type *type = cxx_type_of(base);
    *out = (struct resume_site){.entry = type->resume.address,
                                .destroy_entries = {type->destroy.address, type->cleanup},
                                .frame_register = architecture.arguments[0],
                                .frame_type = type->frame_type};
    return true;
}

static bool point_mark(struct model *model, const struct suspend_point *base,
                       struct point_mark *out)
{
    (void)model;
    const struct cxx_point *point = CONTAINER_OF(base, struct cxx_point, base);
    const struct cxx_type *type = cxx_type_of(base->type);
    if (point->kind == CXX_POINT_FINAL || point->kind == CXX_POINT_UNKNOWN)
        return false;
    *out = (struct point_mark){type->index_offset, type->index_size,
                               cxx_index_of_ordinal(type, point - type->points)};
    return true;
}

const struct model_ops cxx_model = {
    .name = "cxx",
    .create = create,
    .destroy = destroy,
    .forget = forget,
    .markers = cxx_markers,
    .prepare = cxx_prepare_marker,
    .decode = cxx_decode,
    .decode_at = cxx_decode_at,
    .confirm = confirm,
    .is_plainly_alive = cxx_is_plainly_alive,
    .awaiters = awaiters,
    .is_plain_link = is_plain_link,
    .is_plain_root = is_plain_root,
    .review = review,
    .wait = find_wait,
    .claim = cxx_claim,
    .exception = exception,
    .postmortem = &cxx_postmortem,
    .variables = cxx_variables,
    .types = types,
    .layout = cxx_layout,
    .explain = explain_frame,
    .explain_absence = cxx_explain_absence,
    .resume_site = resume_site,
    .point_mark = point_mark,
    .created_by = cxx_created_by,
};
