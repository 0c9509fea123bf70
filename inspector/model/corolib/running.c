#include "model/corolib/running.h"

#include "model/corolib/tasks.h"

enum {
    STACK_SEARCH_LIMIT = 16 * KIB
};

struct search {
    struct corolib *corolib;
    const struct corolib_type *type;
    struct coroutine found;
    bool is_ambiguous;
};

static bool try_frame(struct search *search, uint64_t address)
{
    struct model *model = &search->corolib->base;
    struct coroutine frame;
    if (!corolib_decode_at(model, address, &frame) || frame.point->type != &search->type->base)
        return false;
    // That it runs is proof enough of its life, even in freed memory.
    frame.flags &= ~(uint32_t)COROUTINE_UNCONFIRMED;
    search->found = frame;
    return true;
}

static bool try_variables(struct search *search, const struct scope *scope,
                          const struct activation *activation)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const struct scope_variable *const *variables;
    size_t count = scope ? scope_variables(scope_function(scope), &variables) : 0;
    for (size_t i = 0; i < count; i++) {
        const struct scope_variable *variable = variables[i];
        if (!same_string(variable->name, "coro_frame") && !same_string(variable->name, "self"))
            continue;
        struct object pointer = {variable->type, variable_locate(variable, activation, &arena)};
        uint64_t address;
        if (object_integer(search->corolib->target, pointer, &address) &&
            try_frame(search, address))
            return true;
    }
    return false;
}

static bool try_caller(struct search *search, const struct activation *caller)
{
    const struct source_frame *frames;
    return caller &&
           debuginfo_frames_at(search->corolib->base.context->debuginfo, caller->pc, &frames) > 0 &&
           same_string(frames[0].function, "coro_call_") &&
           try_variables(search, frames[0].scope, caller);
}

// Until an unoptimised function has stored its argument, the variable holds an earlier call's.
static bool try_argument(struct search *search, const struct native_frame *frame)
{
    const struct activation *activation = frame->activation;
    uint64_t address;
    bool is_opening = activation->pc == search->type->resume ||
                      (frame->source->place.line > 0 &&
                       frame->source->place.line == (int)search->type->points[0]->record.line);
    return is_opening &&
           registers_get(&activation->registers, architecture.arguments[0], &address) &&
           try_frame(search, address);
}

static void visit_registers(struct search *search, const struct activation *activation,
                            void (*visit)(struct search *, uint64_t))
{
    uint64_t word;
    for (unsigned number = 0; number < architecture.register_count; number++)
        if (registers_get(&activation->registers, number, &word))
            visit(search, word);
}

static void visit_stack(struct search *search, const struct activation *activation,
                        void (*visit)(struct search *, uint64_t))
{
    uint64_t sp = registers_sp(&activation->registers), word;
    uint64_t start = max_u64(sp, activation->cfa - min_u64(activation->cfa, STACK_SEARCH_LIMIT));
    for (uint64_t address = start; address < activation->cfa; address += WORD_SIZE)
        if (target_read_word(search->corolib->target, address, &word))
            visit(search, word);
}

static void consider_task(struct search *search, uint64_t word)
{
    struct corolib_task task;
    if (!search->found.address && corolib_task_at(search->corolib, word, &task) &&
        task.fields.state == CORO_TASK_RUNNING)
        try_frame(search, ADDRESS(task.fields.leaf));
}

static void consider_frame(struct search *search, uint64_t word)
{
    struct coroutine earlier = search->found;
    if (!try_frame(search, word))
        return;
    struct corolib_header child = corolib_header_at(
        search->corolib, search->corolib->target->reader, search->found.memo[MEMO_CHILD]);
    bool is_awaiting = child.point && child.continuation == word &&
                       child.point->record.kind != CORO_POINT_YIELD &&
                       child.point->record.kind != CORO_POINT_FINISHED &&
                       child.point->record.kind != CORO_POINT_FAILED;
    if (is_awaiting || !(search->found.flags & COROLIB_LINKED))
        search->found = earlier;
    else if (earlier.address && earlier.address != word)
        search->is_ambiguous = true;
}

// With no debug info. The loop that runs a task keeps hold of it, and the task knows its frame.
// Outside a task the frame must be the only one of its type that the function holds.
static bool try_what_is_held(struct search *search, const struct activation *activation)
{
    if (activation->caller) {
        visit_registers(search, activation->caller, consider_task);
        visit_stack(search, activation->caller, consider_task);
    }
    if (!search->found.address)
        visit_registers(search, activation, consider_frame);
    if (!search->found.address)
        visit_stack(search, activation, consider_frame);
    if (!search->found.address && activation->caller) {
        visit_registers(search, activation->caller, consider_frame);
        visit_stack(search, activation->caller, consider_frame);
    }
    return search->found.address && !search->is_ambiguous;
}

static bool is_plumbing(const char *function)
{
    static const char *const names[] = {
        "coro_call_",     "coro_next_",      "coro_trampoline_",        "coro_resume_leaf_",
        "coro_task_run_", "coro_run_round_", "coro_continue_generator_"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (same_string(function, names[i]))
            return true;
    return false;
}

struct claim corolib_claim(struct model *model, const struct native_frame *frame)
{
    struct search search = {corolib_of(model)};
    if (!frame->source->is_inlined)
        search.type = records_type_at(search.corolib, frame->activation->pc);
    if (!search.type)
        return (struct claim){is_plumbing(frame->source->function) ? CLAIM_PLUMBING : CLAIM_NONE};
    if (try_argument(&search, frame) ||
        try_variables(&search, frame->source->scope, frame->activation) ||
        try_caller(&search, frame->activation->caller) ||
        try_what_is_held(&search, frame->activation))
        return (struct claim){CLAIM_RUNNING, search.found};
    return (struct claim){CLAIM_ANONYMOUS, .type = &search.type->base};
}
