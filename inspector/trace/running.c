// What only stacks can tell: which coroutines run, and which have stacks of their own.
#include "trace/tracer.h"

size_t tracer_stackful(struct tracer *tracer, const struct stackful **out)
{
    struct tracer_pause *pause = &tracer->pause;
    if (!pause->has_stackful) {
        pause->has_stackful = true;
        for (size_t i = 0; i < MODEL_COUNT; i++) {
            struct model *model = tracer->models->each[i];
            const struct stackful_ops *ops = model->ops->stackful;
            if (ops)
                ops->gather(model, &pause->stackful);
        }
        vector_sort(&pause->stackful, compare_leading_u64);
    }
    *out = pause->stackful.items;
    return pause->stackful.count;
}

const struct stackful *tracer_find_stackful(struct tracer *tracer, uint64_t address)
{
    const struct stackful *all;
    size_t count = tracer_stackful(tracer, &all);
    size_t index = count_up_to(all, count, sizeof(*all), 0, address);
    return index > 0 && all[index - 1].coroutine.address == address ? &all[index - 1] : NULL;
}

bool tracer_stack_usage(struct tracer *tracer, const struct coroutine *coroutine,
                        struct stack_usage *out)
{
    struct model *model = coroutine_model(coroutine);
    const struct stackful *stackful =
        model->ops->stackful ? tracer_find_stackful(tracer, coroutine->address) : NULL;
    if (stackful)
        *out = model->ops->stackful->usage(model, stackful);
    return stackful != NULL;
}

static void add_running(struct tracer_pause *pause, struct running_coroutine running)
{
    uint64_t address = running.coroutine->address;
    if (address != 0 && !map_add(&pause->running_indexes, address))
        return;
    if (address != 0)
        map_find(&pause->running_indexes, address)->number = pause->running.count;
    vector_push(&pause->running, running);
}

// Returns whether any stackless coroutine runs on the stack.
static bool add_stack(struct tracer *tracer, struct trace_start start)
{
    start.is_brief = true;
    const struct trace *trace = trace_from(tracer, &start);
    bool any = false;
    for (const struct trace_frame *frame = trace->frames;
         frame < trace->frames + trace->frame_count; frame++) {
        if (frame->coroutine && frame->native) {
            add_running(&tracer->pause, (struct running_coroutine){frame->coroutine, trace, frame});
            any = true;
        }
    }
    if (trace->host && trace->thread) {
        struct trace_frame *frame = ARENA_NEW(&tracer->pause.arena, struct trace_frame);
        *frame = (struct trace_frame){
            .function = trace->host->point->type->function,
            .place = trace->host->point->place,
            .coroutine = trace->host,
        };
        add_running(&tracer->pause, (struct running_coroutine){trace->host, trace, frame});
    }
    return any;
}

static void add_suspended_stacks(struct tracer *tracer)
{
    const struct stackful *all;
    size_t count = tracer_stackful(tracer, &all);
    // Stacks with one point have the same frames, so one that runs nothing speaks for the rest.
    SCOPED(map_deinit) struct map plain_points = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t point = (uintptr_t)all[i].coroutine.point;
        if (all[i].coroutine.state == COROUTINE_SUSPENDED && !map_find(&plain_points, point) &&
            !add_stack(tracer, stackful_start(&all[i])))
            map_add(&plain_points, point);
    }
}

size_t tracer_running(struct tracer *tracer, const struct running_coroutine **out)
{
    if (!tracer->pause.has_running) {
        tracer->pause.has_running = true;
        vector_each (thread, &tracer->context->target->threads)
            add_stack(tracer, (struct trace_start){&thread->registers, .thread = thread});
        add_suspended_stacks(tracer);
    }
    *out = tracer->pause.running.items;
    return tracer->pause.running.count;
}

const struct running_coroutine *tracer_find_running(struct tracer *tracer, uint64_t address)
{
    const struct running_coroutine *all;
    if (tracer_running(tracer, &all) == 0)
        return NULL;
    const struct map_entry *entry = map_find(&tracer->pause.running_indexes, address);
    return entry ? &all[entry->number] : NULL;
}

bool tracer_settle(struct tracer *tracer, struct coroutine *coroutine)
{
    if (coroutine_model(coroutine)->ops->stackful)
        return false;
    const struct running_coroutine *running = tracer_find_running(tracer, coroutine->address);
    if (running)
        *coroutine = *running->coroutine;
    return true;
}
