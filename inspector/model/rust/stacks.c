#include "model/rust/stacks.h"

#include "base/warning.h"
#include "model/rust/running.h"
#include "model/rust/states.h"
#include "model/rust/unplaced.h"
#include "unwind/walk.h"

enum {
    // tokio's frames point into a task, to its core or its future, which start this near its
    // header.
    HEADER_REACH = 256,
    CALL_LIMIT = 1 << 20,
    POLLING_CALL_LIMIT = 16, // between tokio's call of a future and that of its own poll function
};

struct calls {
    VECTOR_OF(struct call);
};

void remember(struct rust *rust, const struct coroutine *coroutine)
{
    map_insert(&rust->pause.known, coroutine->address)->pointer =
        arena_copy(&rust->pause.arena, coroutine, 1, sizeof(*coroutine));
}

static void read_calls(struct rust *rust, const struct thread *thread, struct calls *out)
{
    uint64_t needed = UINT64_C(1) << architecture.pc | UINT64_C(1) << architecture.sp;
    if ((thread->registers.known & needed) != needed)
        return;
    struct walk walk = walk_start(rust->base.context->finder->walker, &thread->registers, false);
    struct activation *callee = NULL;
    for (bool has_more = true; has_more && out->count < CALL_LIMIT;) {
        struct activation *activation = ARENA_NEW(&rust->pause.arena, struct activation);
        *activation = (struct activation){.registers = walk.registers, .pc = walk.pc};
        if (callee && !walk.is_interrupted)
            callee->caller = activation;
        has_more = walk_next(&walk);
        activation->cfa = walk.last_cfa;
        callee = activation;
        const struct source_frame *sources;
        if (!module_is_runtime(target_module_at(rust->target, activation->pc)))
            for (size_t i = 0,
                        count = debuginfo_frames_at(rust->debuginfo, activation->pc, &sources);
                 i < count; i++)
                vector_push(out, (struct call){&sources[i], activation});
    }
}

static uint64_t task_from_variables(struct rust *rust, const struct call *call)
{
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    variables_of_frame(call->source, call->activation, &rust->pause.arena, &variables);
    vector_each (variable, &variables) {
        uint64_t pointer;
        if (type_size(variable->object.type) != WORD_SIZE ||
            !object_bytes(rust->target, variable->object, &pointer, WORD_SIZE))
            continue;
        for (uint64_t offset = 0; offset < HEADER_REACH; offset += WORD_SIZE)
            if (task_is_running(rust, pointer - offset) &&
                offset < task_kind_at(rust, pointer - offset)->size)
                return pointer - offset;
    }
    return 0;
}

// The frame needs the header again after the poll. A stale word may name a task that runs
// elsewhere, so there must be just one.
static uint64_t task_from_words(struct rust *rust, const struct activation *activation)
{
    SCOPED(vector_deinit) struct address_vector words = {0};
    read_frame_words(rust, activation, &words);
    uint64_t found = 0;
    vector_each (header, &words) {
        if (*header == found || !task_is_running(rust, *header))
            continue;
        if (found)
            return 0;
        found = *header;
    }
    return found;
}

// The calls from where a task is polled, or block_on is called, to the next such place.
struct stretch {
    enum {
        NO_RUNTIME,
        IN_TASK,
        IN_BLOCK_ON,
    } kind;
    size_t end; // its outermost call, plus one
    bool has_body;
};

// A worker of tokio's runs as a blocking task, so the innermost of these calls are asked first.
static uint64_t find_task(struct rust *rust, const struct call *calls, size_t count,
                          const struct call **polling_call)
{
    const struct call *innermost = NULL;
    for (const struct call *call = calls; call < calls + count; call++) {
        if (!runtime_polling_in(call->source->function))
            continue;
        if (strstr(call->source->function, "BlockingTask<"))
            break;
        *polling_call = innermost = innermost ?: call;
        uint64_t header = task_from_variables(rust, call);
        if (header)
            return header;
    }
    for (const struct call *call = innermost; call && call < calls + count; call++) {
        bool is_new = !call->source->is_inlined;
        uint64_t header = is_new && call - innermost < POLLING_CALL_LIMIT &&
                                  runtime_polling_in(call->source->function)
                              ? task_from_words(rust, call->activation)
                              : 0;
        if (header)
            return header;
    }
    return 0;
}

// block_on shares its thread only where it runs a scheduler too, and block_in_place has handed the
// worker's tasks to another thread.
static bool has_own_thread(struct stretch stretch, const struct call *calls, size_t count)
{
    bool has_scheduler = stretch.kind == IN_TASK;
    for (const struct call *call = calls; call < calls + count; call++) {
        const char *function = call->source->function ?: "";
        if (starts_with(function, "tokio::") && strstr(function, "::block_in_place"))
            return true;
        has_scheduler |= starts_with(function, "tokio::runtime::scheduler::current_thread::") ||
                         starts_with(function, "tokio::task::local::") ||
                         starts_with(function, "async_executor::");
    }
    return !has_scheduler;
}

static void read_stretch(struct rust *rust, struct polling *polling, size_t start,
                         struct stretch stretch, struct coroutine_vector *out)
{
    const struct call *calls = polling->calls + start, *polling_call = NULL;
    size_t count = stretch.end - start, before = out->count;
    SCOPED(value_walk_deinit) struct value_walk roots = {rust, rust->target->reader};
    struct coroutine stand_in = {0};
    uint64_t header = stretch.kind == IN_TASK ? find_task(rust, calls, count, &polling_call) : 0;
    const struct task_kind *kind = header ? task_kind_at(rust, header) : NULL;
    if (kind && task_decode(kind, roots.reader, header, &stand_in)) {
        stand_in.flags &= ~(uint32_t)COROUTINE_UNCONFIRMED;
        walk_value(&roots, kind->plan, OWNED_FUTURES, header + kind->future_offset);
    } else if (stretch.kind == IN_BLOCK_ON) {
        stand_in.flags = COROUTINE_STARTS_TASK | RUST_UNDER_BLOCK_ON;
        if (!find_blocked_on(&roots, calls, count, stretch.has_body) && !stretch.has_body)
            polling->has_lost_block_on |= !add_unplaced(rust, calls, count, out);
    }
    if (has_own_thread(stretch, calls, count))
        stand_in.flags |= RUST_HAS_OWN_THREAD;
    bool has_chain = read_running_chain(&roots, task_as_parent(&stand_in), calls, count, out);
    if (kind && !has_chain && out->count == before) {
        vector_push(out, stand_in);
        note_claim(rust, polling_call, (struct claim){CLAIM_RUNNING, stand_in});
    }
    if (kind)
        map_add(&rust->pause.running, header);
}

const struct polling *polling_of(struct rust *rust, const struct thread *thread)
{
    struct polling *polling = map_get(&rust->pause.threads, (uintptr_t)thread);
    if (polling)
        return polling;
    struct arena *arena = &rust->pause.arena;
    polling = map_insert(&rust->pause.threads, (uintptr_t)thread)->pointer =
        ARENA_NEW(arena, struct polling);
    SCOPED(vector_deinit) struct calls calls = {0};
    read_calls(rust, thread, &calls);
    polling->calls = arena_copy(arena, calls.items, calls.count, sizeof(*calls.items));
    polling->call_count = calls.count;

    SCOPED(vector_deinit) struct coroutine_vector coroutines = {0};
    struct stretch stretch = {NO_RUNTIME, calls.count};
    for (size_t i = calls.count; i-- > 0;) {
        const struct source_frame *source = calls.items[i].source;
        struct stretch next = {runtime_polling_in(source->function) ? IN_TASK
                               : is_block_on(source)                ? IN_BLOCK_ON
                                                                    : NO_RUNTIME,
                               i + 1};
        if (next.kind != NO_RUNTIME && (next.kind != stretch.kind || stretch.has_body)) {
            read_stretch(rust, polling, i + 1, stretch, &coroutines);
            stretch = next;
        }
        stretch.has_body |= source->scope && is_async_body(source->scope);
    }
    read_stretch(rust, polling, 0, stretch, &coroutines);
    vector_each (coroutine, &coroutines)
        remember(rust, coroutine);
    polling->coroutines =
        arena_copy(arena, coroutines.items, coroutines.count, sizeof(*coroutines.items));
    polling->count = coroutines.count;
    return polling;
}

void coroutines_from_stacks(struct rust *rust, uint64_t header, struct coroutine_vector *out)
{
    vector_each (thread, &rust->target->threads) {
        const struct polling *polling = polling_of(rust, thread);
        for (size_t i = 0; i < polling->count; i++)
            if (polling->coroutines[i].memo[1] == header)
                vector_push(out, polling->coroutines[i]);
    }
}

struct claim rust_claim(struct model *model, const struct native_frame *frame)
{
    struct rust *rust = rust_of(model);
    const struct source_frame *source = frame->source;
    rust->has_rust_frames |=
        source->scope ? scope_function_info(source->scope)->is_rust : is_block_on(source);
    bool is_body = rust->has_rust_frames && source->scope && is_async_body(source->scope);
    if (!frame->thread || !(is_body || runtime_polling_in(source->function)))
        return (struct claim){CLAIM_NONE};
    rust->has_rust_frames = true;
    polling_of(rust, frame->thread);
    return noted_claim(rust, &(struct call){source, frame->activation});
}

// The tracer has offered every thread's frames to rust_claim() by now.
void rust_on_stacks(struct model *model, struct coroutine_vector *out)
{
    struct rust *rust = rust_of(model);
    if (!rust->has_rust_frames)
        return;
    vector_each (thread, &rust->target->threads) {
        const struct polling *polling = polling_of(rust, thread);
        for (size_t i = 0; i < polling->count; i++)
            vector_push(out, polling->coroutines[i]);
        if (polling->has_lost_block_on && !target_is_moving(rust->target))
            warning_add("thread %d is in block_on, but the state of its future was not found, so "
                        "what that awaits is missing; the optimiser has spread it over registers, "
                        "or the build lacks `debug = true`",
                        thread->id);
    }
}
