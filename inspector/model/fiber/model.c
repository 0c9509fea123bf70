#include "model/model.h"

extern const struct model_ops fiber_model;

static struct error *create(const struct model_context *context, struct model **out)
{
    *out = NEW(struct model);
    **out = (struct model){&fiber_model, context};
    return NULL;
}

static void destroy(struct model *model)
{
    free(model);
}

const struct model_ops fiber_model = {.name = "fiber", .create = create, .destroy = destroy};
