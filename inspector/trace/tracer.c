#include "trace/tracer.h"

#include "trace/stack_waits.h"

struct tracer *tracer_create(const struct model_context *context, struct models *models)
{
    struct tracer *tracer = NEW(struct tracer);
    tracer->context = context;
    tracer->models = models;
    walker_init(&tracer->walker, target_unwind_host(context));
    context->finder->walker = &tracer->walker;
    context->finder->stack_wait = find_stack_wait;
    for (size_t i = 0; i < models->count; i++)
        if (models->items[i]->ops->stackful)
            models->items[i]->ops->stackful->use_walker(models->items[i], &tracer->walker);
    return tracer;
}

void tracer_forget(struct tracer *tracer)
{
    struct tracer_pause *pause = &tracer->pause;
    arena_deinit(&pause->arena);
    map_deinit(&pause->thread_traces);
    vector_deinit(&pause->running);
    map_deinit(&pause->running_indexes);
    vector_deinit(&pause->stackful);
    map_deinit(&pause->unruled_points);
    map_deinit(&pause->unread);
    *pause = (struct tracer_pause){0};
}

void tracer_destroy(struct tracer *tracer)
{
    tracer_forget(tracer);
    walker_deinit(&tracer->walker);
    map_deinit(&tracer->sites);
    map_deinit(&tracer->points);
    arena_deinit(&tracer->arena);
    free(tracer);
}
