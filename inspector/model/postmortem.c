#include "model/postmortem.h"

static const struct postmortem_ops *ops_of(const struct model *model)
{
    static const struct postmortem_ops none;
    return model->ops->postmortem ? model->ops->postmortem : &none;
}

enum duty models_duty(struct models *models, const struct native_frame *frame,
                      const struct coroutine *running)
{
    enum duty duty = DUTY_NONE;
    vector_each (model, models)
        if (frame && duty == DUTY_NONE && ops_of(*model)->duty &&
            (!running || coroutine_model(running) == *model))
            duty = ops_of(*model)->duty(*model, frame, running);
    return duty;
}

bool models_remains(struct models *models, uint64_t address, struct remains *out)
{
    vector_each (model, models)
        if (ops_of(*model)->remains && ops_of(*model)->remains(*model, address, out))
            return true;
    *out = (struct remains){address};
    return false;
}

bool models_exception_path(struct models *models, const struct native_frame *native,
                           const struct coroutine *running, bool may_scan,
                           struct exception_path *out)
{
    *out = (struct exception_path){0};
    vector_each (model, models)
        if (ops_of(*model)->exception_path && (!running || coroutine_model(running) == *model) &&
            ops_of(*model)->exception_path(*model, native, running, may_scan, out))
            return true;
    return false;
}
