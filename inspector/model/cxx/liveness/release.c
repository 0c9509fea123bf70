#include "model/cxx/liveness/release.h"

#include "code/callee.h"
#include "code/flow.h"

enum {
    CALL_BUDGET = 16,
    PREFIX_LIMIT = 4096,
};

struct tracing {
    const struct cxx_type *type;
    struct cxx_release *release;
    uint64_t size, pool;
    int budget;
    bool suspends, is_in_allocator;
};

static bool is_block_start(struct term term)
{
    return term_is_frame(term) && !term.is_indexed && term.offset <= 0 &&
           term.offset > -PREFIX_LIMIT;
}

static bool is_named_free(const char *name)
{
    static const char *const names[] = {
        "free", "cfree", "__free", "__libc_free", "__GI___libc_free", "__interceptor_free"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (same_string(name, names[i]))
            return true;
    return false;
}

static bool is_allocators(const struct cxx_type *type, const char *name, uint64_t address)
{
    return heap_has_function(cxx_context(type)->heap, name, address);
}

static bool is_standard_delete(const struct cxx_type *type, const struct symbol *callee)
{
    const struct module *module = target_module_at(cxx_context(type)->target, callee->address);
    return starts_with(callee->name, "_ZdlPv") && module && module->path &&
           strstr(path_name(module->path), "c++");
}

// The step that loaded a value from memory, or NULL.
static const struct step *load_of(const struct flow *flow, struct term value)
{
    uint32_t number;
    const struct step *step = term_step(value, &number) ? &flow->steps.items[number] : NULL;
    return step && step->instruction.reads_memory && step->instruction.operation == OP_MOVE ? step
                                                                                            : NULL;
}

// The global that an address is in, or that it was loaded through; or 0.
static uint64_t global_behind(const struct flow *flow, struct term place)
{
    const struct step *load = load_of(flow, place);
    place = load ? load->effect.place : place;
    return place.origin == ORIGIN_CONSTANT ? (uint64_t)place.offset : 0;
}

// Whether a call goes to a function that the frame names, as any earlier such call did.
static bool note_deleter(const struct flow *flow, const struct step *call, unsigned frame_register,
                         struct cxx_deleter *out)
{
    struct cxx_deleter deleter = {.frame_register = frame_register};
    const struct step *load = call->instruction.reads_memory ? call
                              : call->effect.stored.offset   ? NULL
                                                             : load_of(flow, call->effect.stored);
    for (; load && !load->effect.place.is_indexed && deleter.load_count < COUNT_OF(deleter.loads);
         load = load_of(flow, load->effect.place)) {
        deleter.loads[deleter.load_count++] = load->effect.place.offset;
        if (!term_is_frame(load->effect.place))
            continue;
        if (out->load_count == 0)
            *out = deleter;
        return memcmp(out, &deleter, sizeof(deleter)) == 0;
    }
    return false;
}

// These two return whether the frame may be freed.
static bool trace_function(struct tracing *tracing, const struct symbol *function,
                           struct flow_start start);

static bool trace_call(struct tracing *tracing, struct flow *flow, uint32_t step)
{
    struct cxx_release *release = tracing->release;
    struct machine machine = flow_machine_at(flow, step);
    for (size_t i = 0; i < COUNT_OF(architecture.arguments); i++) {
        struct term argument = machine.state.registers[architecture.arguments[i]];
        // A register that merely still holds the frame comes after the real arguments.
        if (!is_block_start(argument) || argument.is_stale || i > 2)
            continue;
        struct term size = machine.state.registers[architecture.arguments[i + 1]];
        if (!tracing->size && argument.offset == 0 && size.origin == ORIGIN_CONSTANT &&
            !size.is_stale)
            tracing->size = size.offset;
        const struct symbol *callee = flow_callee(flow, step);
        const char *name = flow_callee_name(flow, step) ?: callee ? callee->name : "";
        bool is_delete = is_operator_delete(name);
        bool is_replacement = i == 0 && callee &&
                              (is_allocators(tracing->type, name, callee->address) ||
                               is_allocators(tracing->type, callee->name, callee->address));
        bool is_standard = callee && is_standard_delete(tracing->type, callee);
        // A function of another module has no address until it is first called.
        bool is_unbound = i == 0 && !callee && (is_named_free(name) || is_delete);
        if (is_standard || is_replacement || is_unbound ||
            (i == 0 && callee && (is_named_free(name) || is_named_free(callee->name)))) {
            release->frees = true;
            release->prefix = -argument.offset;
            release->is_exact =
                (is_standard || is_replacement) && !release->is_custom && argument.offset == 0;
            release->is_doubtful |= is_unbound;
            tracing->is_in_allocator |= is_replacement;
            return true;
        }
        if (callee && tracing->budget-- > 0) {
            struct cxx_release before = *release;
            bool frees = trace_function(
                tracing, callee, (struct flow_start){architecture.arguments[i], argument.offset});
            // An allocator's operator delete may hold a copy of its code for the threads' caches.
            if (frees && is_delete && tracing->is_in_allocator) {
                release->keeps = before.keeps;
                release->is_doubtful = before.is_doubtful;
                release->marks = before.marks;
            }
            return frees;
        }
        if (release->is_custom && argument.offset == 0 &&
            note_deleter(flow, &flow->steps.items[step], architecture.arguments[i],
                         &release->deleter))
            return true;
        release->keeps |= release->is_custom;
        break;
    }
    return false;
}

// Whether a function can return without passing a block that frees, which are marked as visited.
static bool can_bypass(struct flow *flow)
{
    SCOPED(vector_deinit) struct index_vector pending = {0};
    vector_push(&pending, flow->steps.items[flow->entry].block);
    while (pending.count > 0) {
        uint32_t index = pending.items[--pending.count];
        const struct block *block = &flow->blocks.items[index];
        if (!flow_visit(flow, index))
            continue;
        if (flow->steps.items[block->end - 1].instruction.operation == OP_RETURN)
            return true;
        vector_each (next, &block->successors)
            vector_push(&pending, *next);
    }
    return false;
}

static bool trace_function(struct tracing *tracing, const struct symbol *function,
                           struct flow_start start)
{
    const struct cxx_type *type = tracing->type;
    struct cxx_release *release = tracing->release;
    struct flow flow;
    flow_read(&flow, debuginfo_code(cxx_context(type)->debuginfo), function, start);
    flow_begin_visit(&flow);
    bool frees = false;
    for (uint32_t i = 0; i < flow.steps.count; i++) {
        const struct step *step = &flow.steps.items[i];
        const struct instruction *instruction = &step->instruction;
        struct effect effect = step->effect;
        if (flow_block_of(&flow, i)->is_unreached)
            continue;
        if (step_writes_frame(step) && !effect.place.is_indexed)
            release->marks |= (uint64_t)effect.place.offset < CXX_HEADER_SIZE;
        tracing->suspends |= function == &type->destroy && step_writes_frame(step) &&
                             (uint64_t)effect.place.offset == type->index_offset;
        if (instruction->writes_memory && is_block_start(effect.stored) &&
            effect.place.origin != ORIGIN_STACK && !term_is_frame(effect.place)) {
            release->keeps = true;
            tracing->pool = global_behind(&flow, effect.place) ?: tracing->pool;
        }
        if (flow_calls(&flow, i) && !step->never_returns && trace_call(tracing, &flow, i)) {
            frees = true;
            if (instruction->operation != OP_BRANCH)
                flow_visit(&flow, step->block);
        }
    }
    // Unoptimised, the destroy function itself has paths that are never taken.
    bool has_choice = function != &type->destroy ||
                      (flow.frame_slots.count == 0 && release->is_custom && !tracing->suspends);
    release->is_doubtful |= frees && has_choice && can_bypass(&flow);
    flow_deinit(&flow);
    return frees;
}

// The optimiser may drop the odd index as a store to memory that is about to be freed.
static bool marks_index(const struct cxx_type *type)
{
    struct flow flow;
    bool marks = false;
    flow_read(&flow, debuginfo_code(cxx_context(type)->debuginfo), &type->destroy,
              (struct flow_start){architecture.arguments[0]});
    vector_each (step, &flow.steps)
        marks |=
            step_writes_frame(step) && (uint64_t)step->effect.place.offset == type->index_offset;
    flow_deinit(&flow);
    return marks;
}

static void add_prefix(struct address_vector *prefixes, uint64_t prefix)
{
    vector_each (known, prefixes)
        if (*known == prefix)
            return;
    vector_push(prefixes, prefix);
}

uint64_t release_read(struct cxx_type *type)
{
    struct tracing tracing = {type, &type->release, .budget = CALL_BUDGET};
    type->release.is_custom =
        type->promise.type && type_method_result(type->promise.type, "operator delete");
    type->release.marks_index = type->compiler->marks_destruction && marks_index(type);
    if (!type->release.marks_index)
        trace_function(
            &tracing, &type->destroy,
            (struct flow_start){architecture.arguments[0],
                                .case_limit = type->point_count > 1 && !type->has_unseen_stores
                                                  ? type->point_count + type->has_final_index
                                                  : 0});
    if (type->release.deleter.load_count > 0) {
        if (type->release.keeps || type->release.frees || type->release.is_doubtful)
            type->release.deleter.load_count = 0;
        type->release.keeps = true;
    }
    // Clang 14 may leave a dead copy of the body in the destroy function.
    if (tracing.suspends && type->release.frees)
        type->release.keeps = false;
    if (type->release.frees)
        add_prefix(&cxx_model_of(type->base.model)->prefixes, type->release.prefix);
    type->base.pool = type->release.keeps ? tracing.pool : 0;
    type->base.outlasts_destruction = !type->release.marks && !type->release.marks_index;
    return tracing.size;
}

static bool always_frees(const struct cxx_type *type, uint64_t address, unsigned frame_register)
{
    const struct symbol *function = debuginfo_symbol_at(cxx_context(type)->debuginfo, address);
    if (!function || function->address != address)
        return false;
    struct cxx_release release = {.is_custom = true};
    trace_function(&(struct tracing){type, &release, .budget = CALL_BUDGET}, function,
                   (struct flow_start){frame_register});
    return release.frees && !release.keeps && !release.is_doubtful && release.prefix == 0 &&
           release.deleter.load_count == 0;
}

bool release_deleter_frees(const struct coroutine *coroutine)
{
    const struct cxx_type *type = cxx_type_of(coroutine->point->type);
    const struct cxx_deleter *deleter = &type->release.deleter;
    uint64_t word = coroutine->address;
    for (unsigned i = deleter->load_count; i-- > 0;)
        if (!target_read_word(cxx_context(type)->target, word + deleter->loads[i], &word))
            return false;
    if (deleter->load_count == 0 || !target_module_at(cxx_context(type)->target, word))
        return false;
    struct map *verdicts = &cxx_model_of(type->base.model)->deleters;
    struct map_entry *entry =
        map_insert(verdicts, word * GENERAL_REGISTERS + deleter->frame_register);
    if (!entry->number)
        entry->number = 1 + always_frees(type, word, deleter->frame_register);
    return entry->number > 1;
}
