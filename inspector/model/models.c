#include "model/models.h"

// The one list of models. Each NAME is a folder that defines `const struct model_ops NAME_model`.
#define EACH_MODEL(DO) DO(corolib) DO(cxx) DO(fiber) DO(rust)

#define DECLARE(name) extern const struct model_ops name##_model;
EACH_MODEL(DECLARE)

const char LINK_DESTROYED[] = "its continuation is a destroyed frame";
pthread_mutex_t model_preparation = PTHREAD_MUTEX_INITIALIZER;

struct error *models_init(struct models *models, const struct model_context *context)
{
#define LIST(name) &name##_model,
    static const struct model_ops *const all_ops[] = {EACH_MODEL(LIST)};
    *models = (struct models){0};
    for (size_t i = 0; i < COUNT_OF(all_ops); i++) {
        struct model *model = NULL;
        struct error *error = all_ops[i]->create(context, &model);
        if (model)
            vector_push(models, model);
        TRY(error);
    }
    return NULL;
}

void models_deinit(struct models *models)
{
    vector_each (model, models)
        (*model)->ops->destroy(*model);
    vector_deinit(models);
}

void models_on_stacks(struct models *models, struct coroutine_vector *out)
{
    vector_each (model, models)
        if ((*model)->ops->on_stacks)
            (*model)->ops->on_stacks(*model, out);
}

void models_forget(struct models *models)
{
    vector_each (model, models)
        if ((*model)->ops->forget)
            (*model)->ops->forget(*model);
}

void models_markers(struct models *models, struct marker_vector *out)
{
    vector_each (model, models)
        if ((*model)->ops->markers)
            (*model)->ops->markers(*model, out);
}

void models_review(struct models *models)
{
    vector_each (model, models)
        if ((*model)->ops->review)
            (*model)->ops->review(*model);
}

bool models_decode_at(struct models *models, uint64_t address, struct coroutine *out)
{
    vector_each (model, models) {
        *out = (struct coroutine){0};
        if ((*model)->ops->decode_at && (*model)->ops->decode_at(*model, address, out) &&
            coroutine_confirm(out))
            return true;
    }
    return false;
}

void models_explain_absence(struct models *models, uint64_t address, struct explanation *out)
{
    vector_each (model, models)
        if ((*model)->ops->explain_absence)
            (*model)->ops->explain_absence(*model, address, out);
}

struct claim models_claim(struct models *models, const struct native_frame *frame)
{
    struct claim claim = {.kind = CLAIM_NONE};
    vector_each (model, models)
        if ((*model)->ops->claim && claim.kind == CLAIM_NONE)
            claim = (*model)->ops->claim(*model, frame);
    return claim;
}

bool models_exception(struct models *models, const struct thread *thread, struct text *out)
{
    vector_each (model, models)
        if ((*model)->ops->exception && (*model)->ops->exception(*model, thread, out))
            return true;
    return false;
}

static void collect_type(void *context, const struct coroutine_type *type)
{
    struct coroutine_type_vector *types = context;
    vector_push(types, type);
}

void models_types(struct models *models, struct coroutine_type_vector *out)
{
    vector_each (model, models)
        if ((*model)->ops->types)
            (*model)->ops->types(*model, collect_type, out);
}

const char *coroutine_state_name(enum coroutine_state state)
{
    static const char *const names[] = {
        [COROUTINE_UNSTARTED] = "unstarted",
        [COROUTINE_SUSPENDED] = "suspended",
        [COROUTINE_RUNNING] = "running",
        [COROUTINE_FINISHED] = "finished",
    };
    return names[state];
}

const struct suspend_point *point_located(const struct suspend_point *point)
{
    struct model *model = point->type->model;
    if (model->ops->locate)
        model->ops->locate(model, (struct suspend_point *)point);
    return point;
}

const char *point_library(const struct suspend_point *point)
{
    struct code_name code = {point->type->function, point_located(point)->place.file};
    return runtimes_library_of(point->type->model->context->runtimes, code);
}

struct library_operation point_operation(const struct suspend_point *point)
{
    return runtimes_operation(point->type->model->context->runtimes, point_library(point),
                              point->type->function);
}

bool coroutine_confirm(struct coroutine *coroutine)
{
    if (!(coroutine->flags & COROUTINE_UNCONFIRMED))
        return true;
    struct model *model = coroutine_model(coroutine);
    if (!model->ops->confirm(model, coroutine))
        return false;
    coroutine->flags &= ~(uint32_t)COROUTINE_UNCONFIRMED;
    return true;
}

const char *coroutine_awaiters(struct coroutine *coroutine, struct address_vector *out)
{
    struct model *model = coroutine_model(coroutine);
    return model->ops->awaiters ? model->ops->awaiters(model, coroutine, out) : NULL;
}

bool coroutine_wait(const struct coroutine *coroutine, bool describe, struct arena *arena,
                    struct wait *out)
{
    struct model *model = coroutine_model(coroutine);
    *out = (struct wait){0};
    if (coroutine->state != COROUTINE_SUSPENDED)
        return false;
    if (model->ops->wait)
        return model->ops->wait(model, coroutine, describe, arena, out);
    struct frame_finder *finder = model->context->finder;
    return model->ops->stackful && finder->stack_wait(finder, coroutine, describe, arena, out);
}

bool coroutine_task(const struct coroutine *coroutine, struct arena *arena, struct task_info *out)
{
    struct model *model = coroutine_model(coroutine);
    *out = (struct task_info){0};
    return model->ops->task && model->ops->task(model, coroutine, arena, out);
}

const char *coroutine_variables(const struct coroutine *coroutine,
                                const struct native_frame *running, struct arena *arena,
                                struct variable_vector *out)
{
    struct model *model = coroutine_model(coroutine);
    return model->ops->variables ? model->ops->variables(model, coroutine, running, arena, out)
                                 : NULL;
}

struct coroutine_layout coroutine_type_layout(const struct coroutine_type *type,
                                              struct arena *arena)
{
    struct coroutine_layout layout = {0};
    if (type->model->ops->layout)
        type->model->ops->layout(type->model, type, arena, &layout);
    return layout;
}

struct coroutine coroutine_outermost(struct coroutine coroutine)
{
    struct frame_finder *finder = coroutine_model(&coroutine)->context->finder;
    SCOPED(map_deinit) struct map seen = {0};
    SCOPED(vector_deinit) struct address_vector awaiters = {0};
    struct coroutine parent;
    while (!(coroutine.flags & COROUTINE_STARTS_TASK) && map_add(&seen, coroutine.address)) {
        awaiters.count = 0;
        coroutine_awaiters(&coroutine, &awaiters);
        if (awaiters.count > 0 && finder->at(finder, awaiters.items[0], &parent))
            coroutine = parent;
    }
    return coroutine;
}
