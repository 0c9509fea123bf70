#include "model/models.h"

extern const struct model_ops corolib_model, cxx_model, fiber_model;

const char LINK_DESTROYED[] = "its continuation is a destroyed frame";

static const struct model_ops *const all_ops[MODEL_COUNT] = {&corolib_model, &cxx_model,
                                                             &fiber_model};

struct error *models_init(struct models *models, const struct model_context *context)
{
    *models = (struct models){0};
    for (size_t i = 0; i < MODEL_COUNT; i++)
        TRY(all_ops[i]->create(context, &models->each[i]));
    return NULL;
}

void models_deinit(struct models *models)
{
    for (size_t i = 0; i < MODEL_COUNT; i++)
        if (models->each[i])
            all_ops[i]->destroy(models->each[i]);
    *models = (struct models){0};
}

void models_forget(struct models *models)
{
    for (size_t i = 0; i < MODEL_COUNT; i++)
        if (all_ops[i]->forget)
            all_ops[i]->forget(models->each[i]);
}

void models_markers(struct models *models, struct marker_vector *out)
{
    for (size_t i = 0; i < MODEL_COUNT; i++)
        if (all_ops[i]->markers)
            all_ops[i]->markers(models->each[i], out);
}

void models_review(struct models *models)
{
    for (size_t i = 0; i < MODEL_COUNT; i++)
        if (all_ops[i]->review)
            all_ops[i]->review(models->each[i]);
}

bool models_decode_at(struct models *models, uint64_t address, struct coroutine *out)
{
    for (size_t i = 0; i < MODEL_COUNT; i++) {
        *out = (struct coroutine){0};
        if (all_ops[i]->decode_at && all_ops[i]->decode_at(models->each[i], address, out) &&
            coroutine_confirm(out))
            return true;
    }
    return false;
}

void models_explain_absence(struct models *models, uint64_t address, struct explanation *out)
{
    for (size_t i = 0; i < MODEL_COUNT; i++)
        if (all_ops[i]->explain_absence)
            all_ops[i]->explain_absence(models->each[i], address, out);
}

struct claim models_claim(struct models *models, const struct native_frame *frame)
{
    struct claim claim = {.kind = CLAIM_NONE};
    for (size_t i = 0; i < MODEL_COUNT && claim.kind == CLAIM_NONE; i++)
        if (all_ops[i]->claim)
            claim = all_ops[i]->claim(models->each[i], frame);
    return claim;
}

bool models_exception(struct models *models, const struct thread *thread, struct text *out)
{
    for (size_t i = 0; i < MODEL_COUNT; i++)
        if (all_ops[i]->exception && all_ops[i]->exception(models->each[i], thread, out))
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
    for (size_t i = 0; i < MODEL_COUNT; i++)
        if (all_ops[i]->types)
            all_ops[i]->types(models->each[i], collect_type, out);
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
    return coroutine->state == COROUTINE_SUSPENDED && model->ops->wait &&
           model->ops->wait(model, coroutine, describe, arena, out);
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
