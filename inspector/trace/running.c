// What only stacks can tell: which coroutines run, and which have stacks of their own.
#include "trace/unread.h"

static void add_running(struct tracer_pause *pause, struct running_coroutine running)
{
    uint64_t address = running.coroutine->address;
    if (address != 0 && !map_add(&pause->running_indexes, address))
        return;
    if (address != 0)
        map_find(&pause->running_indexes, address)->number = pause->running.count;
    vector_push(&pause->running, running);
}

static const struct trace *add_stack(struct tracer *tracer, struct trace_start start)
{
    start.is_brief = true;
    const struct trace *trace = trace_from(tracer, &start);
    for (size_t i = 0; i < trace->frame_count; i++) {
        const struct trace_frame *frame = &trace->frames[i];
        if (frame->coroutine && frame->native && !frame->coroutine->address && start.thread)
            note_unread(tracer, start.registers, 0, frame->coroutine->point->type);
        if (frame->coroutine && frame->native)
            add_running(&tracer->pause, (struct running_coroutine){frame->coroutine, trace, frame});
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
    return trace;
}

// Equal for traces that read the same, wherever the compiler has put copies of their code.
static uint64_t trace_likeness(const struct trace *trace)
{
    uint64_t hash = trace->frame_count;
    for (size_t i = 0; i < trace->frame_count; i++) {
        const struct trace_frame *frame = &trace->frames[i];
        hash = hash_mix(hash, hash_string(frame->function));
        hash = hash_mix(hash, hash_string(frame->place.file));
        hash = hash_mix(hash, frame->repeats);
        hash = hash_mix(hash, frame->place.line ? (uint64_t)frame->place.line
                              : frame->native   ? frame->native->activation->pc
                                                : (uintptr_t)frame->coroutine->point);
    }
    return hash >> 8 | 1;
}

static const struct suspend_point *
point_with_likeness(struct tracer *tracer, const struct suspend_point *point, uint64_t likeness)
{
    struct map_entry *entry = map_insert(&tracer->points, hash_mix(likeness, (uintptr_t)point));
    if (!entry->pointer) {
        struct suspend_point *copy = arena_copy(&tracer->arena, point, 1, sizeof(*point));
        copy->likeness = likeness;
        entry->pointer = copy;
    }
    return entry->pointer;
}

// A suspended stack may be in the middle of running stackless coroutines.
static void read_suspended_stacks(struct tracer *tracer)
{
    // Stacks with one point have the same frames, so one that runs nothing speaks for the rest.
    SCOPED(map_deinit) struct map plain_points = {0};
    vector_each (stackful, &tracer->pause.stackful) {
        if (stackful->coroutine.state != COROUTINE_SUSPENDED)
            continue;
        const struct suspend_point *original = stackful->coroutine.point;
        const struct suspend_point *point = map_get(&plain_points, (uintptr_t)original);
        if (!point) {
            size_t running_before = tracer->pause.running.count;
            const struct trace *trace = add_stack(tracer, stackful_start(stackful));
            point = point_with_likeness(tracer, original, trace_likeness(trace));
            if (tracer->pause.running.count == running_before)
                map_insert(&plain_points, (uintptr_t)original)->pointer = (void *)point;
        }
        stackful->coroutine.point = point;
    }
}

static void read_all_stacks(struct tracer *tracer)
{
    struct tracer_pause *pause = &tracer->pause;
    if (pause->has_read_stacks)
        return;
    pause->has_read_stacks = true;
    vector_each (thread, &tracer->context->target->threads)
        add_stack(tracer, (struct trace_start){&thread->registers, .thread = thread});
    for (size_t i = 0; i < tracer->models->count; i++) {
        struct model *model = tracer->models->items[i];
        if (model->ops->stackful)
            model->ops->stackful->gather(model, &pause->stackful);
    }
    vector_sort(&pause->stackful, compare_leading_u64);
    read_suspended_stacks(tracer);
}

size_t tracer_running(struct tracer *tracer, const struct running_coroutine **out)
{
    read_all_stacks(tracer);
    *out = tracer->pause.running.items;
    return tracer->pause.running.count;
}

const struct running_coroutine *tracer_find_running(struct tracer *tracer, uint64_t address)
{
    read_all_stacks(tracer);
    const struct map_entry *entry = map_find(&tracer->pause.running_indexes, address);
    return entry ? &tracer->pause.running.items[entry->number] : NULL;
}

bool tracer_has_read_all(struct tracer *tracer)
{
    read_all_stacks(tracer);
    return tracer->pause.unread.count == 0;
}

const struct reason *tracer_may_be_running(struct tracer *tracer, const struct coroutine *coroutine)
{
    read_all_stacks(tracer);
    bool rests = coroutine->state == COROUTINE_SUSPENDED || coroutine->state == COROUTINE_UNSTARTED;
    if (!rests || !is_held_by_unread(tracer, coroutine) || coroutine_is_stackful(coroutine))
        return NULL;
    return REASON(UNCONFIRMED, "a thread holds its address in a part of the stack that could not "
                               "be read in full, so it may be running there");
}

bool tracer_settle(struct tracer *tracer, struct coroutine *coroutine)
{
    if (coroutine_model(coroutine)->ops->stackful)
        return false;
    const struct running_coroutine *running = tracer_find_running(tracer, coroutine->address);
    if (running)
        *coroutine = *running->coroutine;
    else if (tracer_may_be_running(tracer, coroutine))
        coroutine->flags |= COROUTINE_STATE_INFERRED;
    return true;
}

size_t tracer_stackful(struct tracer *tracer, const struct stackful **out)
{
    read_all_stacks(tracer);
    *out = tracer->pause.stackful.items;
    return tracer->pause.stackful.count;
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
