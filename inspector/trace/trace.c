#include "base/warning.h"
#include "code/calls.h"
#include "trace/stack.h"
#include "unwind/fold.h"

enum {
    MANY_LEFTOVERS = 1000,
    LEFTOVER_PERIOD_LIMIT = 32,
    FOLDED_CHAIN_LIMIT = 32, // a longer chain of awaits is not taken for part of a cycle
};

struct builder {
    struct tracer *tracer;
    struct trace trace;
    bool is_brief;
    struct stitch_vector natives;
    struct address_vector awaiters;
};

static void builder_deinit(struct builder *builder)
{
    vector_deinit(&builder->natives);
    vector_deinit(&builder->awaiters);
}

// The first reason stands.
static void add_reason(struct builder *builder, const char *reason)
{
    if (!builder->trace.end_reason)
        builder->trace.end_reason = reason;
}

static struct stitch_coroutine broken_link(struct builder *builder, uint64_t from, uint64_t to,
                                           const char *fault)
{
    add_reason(builder, arena_format(&builder->tracer->pause.arena, "%s is awaited by %s, which %s",
                                     address_text(from).chars, address_text(to).chars, fault));
    return (struct stitch_coroutine){0};
}

static struct stitch_coroutine find_awaiter(void *context, struct stitch_coroutine child)
{
    struct builder *builder = context;
    builder->awaiters.count = 0;
    add_reason(builder, coroutine_awaiters(child.handle, &builder->awaiters));
    if (builder->awaiters.count == 0)
        return (struct stitch_coroutine){0};

    uint64_t address = builder->awaiters.items[0];
    struct frame_finder *finder = builder->tracer->context->finder;
    struct coroutine *awaiter = ARENA_NEW(&builder->tracer->pause.arena, struct coroutine);
    if (!finder->at(finder, address, awaiter))
        return broken_link(builder, child.address, address, "is no live coroutine");
    if (awaiter->state == COROUTINE_FINISHED)
        return broken_link(builder, child.address, address, "has finished");
    return (struct stitch_coroutine){address, awaiter};
}

static void note_cycle(void *context, struct stitch_coroutine coroutine)
{
    struct builder *builder = context;
    add_reason(builder, arena_format(&builder->tracer->pause.arena,
                                     "the chain is a cycle: it comes back to %s",
                                     address_text(coroutine.address).chars));
}

static const char *library_of(const struct model_context *context, const struct trace_frame *frame)
{
    if (!frame->native)
        return point_library(frame->coroutine->point);
    struct code_name code = code_name_of(
        frame->native->source, target_module_at(context->target, frame->native->activation->pc));
    code.function = frame->function;
    return runtimes_library_of(context->runtimes, code);
}

static struct trace_frame make_frame(const struct model_context *context,
                                     const struct stitch_frame *entry)
{
    const struct stack_frame *native = entry->native;
    struct trace_frame frame = {.link = entry->link, .coroutine = entry->coroutine.handle};
    if (native) {
        frame.native = &native->native;
        frame.function = native->native.source->function;
        frame.place = native->native.source->place;
        frame.repeats = native->repeats;
        frame.period = native->period;
    } else {
        frame.place = point_located(frame.coroutine->point)->place;
    }
    if (frame.coroutine && frame.coroutine->point->type->function)
        frame.function = frame.coroutine->point->type->function;
    frame.library = library_of(context, &frame);
    return frame;
}

// Equal for entries that read the same, whichever frames of a coroutine they are.
static uint64_t fold_key(const struct stitch_frame *entry)
{
    const struct stack_frame *frame = entry->native;
    const struct coroutine *coroutine = entry->coroutine.handle;
    if (!frame)
        return (uintptr_t)coroutine->point;
    if (frame->repeats > 0)
        return FOLD_NEVER;
    return coroutine ? hash_mix(frame->native.activation->pc, (uintptr_t)coroutine->point->type)
                     : (uintptr_t)frame->native.source;
}

// Recursion through coroutines shows only now that each of them appears once. A chain of awaits is
// kept whole, however long, unless it is part of what repeats on the stack.
static void fold_frames(const struct stitch_vector *entries, bool keeps_coroutines,
                        struct fold_vector *out)
{
    if (!fold_is_deep(entries->count))
        return;
    SCOPED_FREE uint64_t *keys = must_allocate(entries->count, sizeof(*keys));
    for (size_t i = 0, since_native = 0; i < entries->count; i++) {
        const struct stitch_frame *entry = &entries->items[i];
        since_native = entry->native ? 0 : since_native + 1;
        if (since_native <= FOLDED_CHAIN_LIMIT && !(keeps_coroutines && entry->coroutine.address))
            keys[i] = fold_key(entry);
    }
    fold_find(keys, entries->count, out);
}

// They are hidden, and yet may be why the program died.
static void note_leftovers(struct builder *builder, const struct stitch_vector *entries)
{
    struct trace *trace = &builder->trace;
    size_t hidden = builder->natives.count;
    vector_each (entry, entries)
        hidden -= entry->native != NULL;
    if (!trace->thread || builder->is_brief || hidden < MANY_LEFTOVERS)
        return;
    warning_add("the stack of thread %d also holds %zu frames, not shown, from coroutines that "
                "resumed each other by calls; that can overflow it, as symmetric transfer does "
                "when GCC does not optimise",
                trace->thread->id, hidden);
    const struct stitch_frame *middle = &builder->natives.items[builder->natives.count / 2];
    size_t period = 1;
    for (size_t i = 0; i < LEFTOVER_PERIOD_LIMIT && period <= LEFTOVER_PERIOD_LIMIT; i++)
        if (fold_key(&middle[i]) != fold_key(&middle[i + period])) {
            period++;
            i = SIZE_MAX;
        }
    if (period > LEFTOVER_PERIOD_LIMIT)
        return;
    struct trace_frame *round =
        arena_allocate(&builder->tracer->pause.arena, period, sizeof(*round));
    for (size_t i = 0; i < period; i++)
        round[i] = make_frame(builder->tracer->context, &middle[i]);
    trace->leftovers = round;
    trace->leftover_period = period;
    trace->leftover_count = hidden;
}

static struct trace_frame *finish_frames(struct builder *builder)
{
    struct await_graph graph = {find_awaiter, note_cycle, builder};
    SCOPED(vector_deinit) struct stitch_vector entries = {0};
    stitch(builder->natives.items, builder->natives.count, &graph, &entries);
    note_leftovers(builder, &entries);
    SCOPED(vector_deinit) struct fold_vector folds = {0};
    // A brief trace is made to list what runs.
    fold_frames(&entries, builder->is_brief, &folds);
    size_t count = entries.count;
    vector_each (fold, &folds)
        count -= fold->count;
    struct trace_frame *frames =
        arena_allocate(&builder->tracer->pause.arena, count, sizeof(*frames));
    for (size_t kept = 0, i = 0, next = 0; kept < count; kept++) {
        frames[kept] = make_frame(builder->tracer->context, &entries.items[i++]);
        if (next < folds.count && folds.items[next].start == i) {
            frames[kept].repeats = folds.items[next].count;
            frames[kept].period = folds.items[next].period;
            i += folds.items[next++].count;
        }
    }
    builder->trace.frames = frames;
    builder->trace.frame_count = count;
    return frames;
}

static const struct trace *keep(struct builder *builder)
{
    return arena_copy(&builder->tracer->pause.arena, &builder->trace, 1, sizeof(builder->trace));
}

// Goes on from the base of the fiber that a thread runs on, to the stacks that switched to it.
static void read_switchers(struct builder *builder, const struct trace_start *start,
                           struct model *model)
{
    SCOPED(vector_deinit) struct registers_vector switchers = {0};
    struct stackful *host = ARENA_NEW(&builder->tracer->pause.arena, struct stackful);
    if (model->ops->stackful->host(model, start->thread, host, &switchers))
        builder->trace.host = &host->coroutine;
    vector_each (registers, &switchers) {
        struct trace_start next = *start;
        next.registers = registers;
        next.is_in_call = true;
        add_reason(builder,
                   read_stack(builder->tracer, &next, TRACE_SWITCHED_BY, &builder->natives).reason);
    }
}

const struct trace *trace_from(struct tracer *tracer, const struct trace_start *start)
{
    SCOPED(builder_deinit)
    struct builder builder = {tracer, .trace = {.thread = start->thread, .host = start->host},
                              .is_brief = start->is_brief};
    struct stack_end end = read_stack(tracer, start, TRACE_CALLED_BY, &builder.natives);
    add_reason(&builder, end.reason);
    if (end.model && start->thread)
        read_switchers(&builder, start, end.model);
    finish_frames(&builder);
    return keep(&builder);
}

const struct trace *trace_thread(struct tracer *tracer, const struct thread *thread)
{
    const struct trace *trace = map_get(&tracer->pause.thread_traces, (uintptr_t)thread);
    if (!trace) {
        trace = trace_from(tracer, &(struct trace_start){&thread->registers, .thread = thread});
        map_insert(&tracer->pause.thread_traces, (uintptr_t)thread)->pointer = (void *)trace;
    }
    return trace;
}

// Registers that were saved by a call hold its return address, whose line is that of the call.
// They lack the scratch registers, which a signal saves too.
static bool were_saved_by_call(const struct code_host *host, const struct registers *registers)
{
    uint64_t pc = registers_pc(registers), all = (UINT64_C(1) << architecture.register_count) - 1;
    return registers->known != all && follows_call(host, pc) &&
           code_function_at(host, pc).start != pc;
}

const struct trace *trace_registers(struct tracer *tracer, const struct registers *registers)
{
    struct trace_start start = {registers, were_saved_by_call(tracer->walker.host.code, registers),
                                .may_be_stale = true};
    return trace_from(tracer, &start);
}

struct trace_start stackful_start(const struct stackful *stackful)
{
    return (struct trace_start){
        .registers = &stackful->registers,
        .is_in_call = stackful->is_in_call,
        .host = &stackful->coroutine,
    };
}

static const struct trace *trace_stackful(struct tracer *tracer, const struct stackful *stackful)
{
    if (stackful->thread)
        return trace_thread(tracer, stackful->thread);
    struct trace_start start = stackful_start(stackful);
    return trace_from(tracer, &start);
}

const struct trace *trace_coroutine(struct tracer *tracer, const struct coroutine *coroutine)
{
    const struct stackful *stackful = coroutine_model(coroutine)->ops->stackful
                                          ? tracer_find_stackful(tracer, coroutine->address)
                                          : NULL;
    if (stackful)
        return trace_stackful(tracer, stackful);
    const struct running_coroutine *running = tracer_find_running(tracer, coroutine->address);
    if (running && running->trace->thread)
        return trace_thread(tracer, running->trace->thread);
    if (running)
        return trace_stackful(tracer, tracer_find_stackful(tracer, running->trace->host->address));

    SCOPED(builder_deinit) struct builder builder = {tracer};
    void *first = arena_copy(&tracer->pause.arena, coroutine, 1, sizeof(*coroutine));
    vector_push(&builder.natives, {.coroutine = {coroutine->address, first}});
    struct trace_frame *frames = finish_frames(&builder);
    // An awaiter may be busy meanwhile, as the consumer of a generator is.
    for (size_t i = 1; i < builder.trace.frame_count; i++) {
        running = tracer_find_running(tracer, frames[i].coroutine->address);
        if (running) {
            frames[i] = *running->frame;
            frames[i].link = TRACE_AWAITED_BY;
        }
    }
    return keep(&builder);
}

// The rest of the function may have changed an argument since its opening passed it on.
static void recover_arguments(const struct native_frame *opening, struct arena *arena,
                              struct variable_vector *variables)
{
    SCOPED(vector_deinit) struct variable_vector passed = {0};
    variables_of_frame(opening->source, opening->activation, arena, &passed);
    vector_each (earlier, &passed) {
        if (earlier->role != VARIABLE_ARGUMENT ||
            earlier->object.location.kind == LOCATION_OPTIMISED_OUT)
            continue;
        earlier->is_inferred = true;
        vector_each (variable, variables)
            if (variable->role == VARIABLE_ARGUMENT && same_string(variable->name, earlier->name) &&
                variable->object.location.kind == LOCATION_OPTIMISED_OUT)
                *variable = *earlier;
    }
}

const char *trace_frame_variables(const struct trace_frame *frame, struct arena *arena,
                                  struct variable_vector *out)
{
    if (frame->coroutine && frame->coroutine->address != 0)
        return coroutine_variables(frame->coroutine, frame->native, arena, out);
    if (frame->coroutine)
        return "the coroutine's frame was not found";
    if (!frame->native->source->scope)
        return "there is no debug info for this function";
    variables_of_frame(frame->native->source, frame->native->activation, arena, out);
    if (frame->native->opening)
        recover_arguments(frame->native->opening, arena, out);
    return NULL;
}
