#include "model/rust/block_on.h"

#include "code/callee.h"
#include "model/rust/fields.h"
#include "model/rust/machine_code.h"
#include "model/rust/states.h"

enum {
    TYPE_ARGUMENT_LIMIT = 3,
    FRAME_WORD_LIMIT = 4096,
    SCOPE_NESTING_LIMIT = 64,
};

struct search {
    struct value_walk *walk;
    const struct call *call;
    const char *future; // the spelling of block_on's F
    bool is_being_polled;
    bool is_dynamic;  // F is a boxed trait object
    bool takes_parts; // the async states in F, where nothing tells of F as a whole
    struct flow flow;
    struct range_vector bodies; // the code of the async bodies that are inlined in block_on
    size_t first;               // of the walk's finds
};

bool is_block_on(const struct source_frame *source)
{
    if (!source->function)
        return false;
    if (!source->scope)
        return strstr(source->function, "tokio::runtime::") &&
               strstr(source->function, "::block_on");
    if (!scope_function_info(source->scope)->is_rust)
        return false;
    const char *name = name_unqualified(source->function);
    if (starts_with(name, "{closure#") && name - source->function > (ptrdiff_t)strlen("block_on::"))
        return starts_with(name - strlen("block_on::"), "block_on::");
    return starts_with(name, "block_on<");
}

// Pin<&mut F> only borrows the future from a caller.
const struct type *blocked_on_type(struct rust *rust, const struct scope *scope)
{
    for (size_t i = TYPE_ARGUMENT_LIMIT; i-- > 0;) {
        const struct type *type = scope_type_argument(scope, i);
        if (type && starts_with(type->name ?: "", "Pin<&mut ") && pointer_in(rust, type).type)
            type = type_target(pointer_in(rust, type).type);
        if (type && plan_for(rust, type, OWNED_FUTURES))
            return type;
    }
    return NULL;
}

static bool is_sought(const struct search *search, const struct type *type)
{
    if (!type)
        return false;
    return search->takes_parts ? is_async_state(type) && strstr(search->future, type_spelling(type))
                               : same_string(search->future, type_spelling(type));
}

static bool is_inside_earlier(const struct search *search, const struct find *find, size_t count)
{
    for (size_t i = search->first; i < count; i++)
        if (find->address - search->walk->items[i].address <
            search->walk->items[i].plan->async->base.size)
            return true;
    return false;
}

// block_on polls before it waits, so a future that has not started is a copy that was left behind.
static void try_address(struct search *search, const struct type *type, uint64_t address)
{
    struct value_walk *walk = search->walk;
    size_t before = walk->count;
    walk->is_trial = true;
    walk_value(walk, plan_for(walk->rust, type, OWNED_FUTURES), OWNED_FUTURES, address);
    walk->is_trial = false;
    bool has_started = search->is_being_polled;
    size_t kept = before;
    for (size_t i = before; i < walk->count; i++) {
        const struct rust_point *point =
            stored_point(walk->reader, walk->items[i].plan->async, walk->items[i].address);
        has_started |= point && point->index >= FIRST_AWAIT;
        if (!is_inside_earlier(search, &walk->items[i], before))
            walk->items[kept++] = walk->items[i];
    }
    walk->count = has_started ? kept : before;
}

static bool is_done(const struct search *search)
{
    return !search->takes_parts && search->walk->count > search->first;
}

// A variable that borrows the future can only have been made once that was pinned.
static void try_variables(struct search *search)
{
    struct rust *rust = search->walk->rust;
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    variables_of_frame(search->call->source, search->call->activation, &arena, &variables);
    vector_each (variable, &variables) {
        const struct type *type = variable->object.type;
        struct object pointer =
            starts_with(type->name ?: "", "Pin<&mut ") ? pointer_in(rust, type) : no_object;
        uint64_t address;
        if (!is_done(search) && pointer.type && is_sought(search, type_target(pointer.type)) &&
            object_bytes(rust->target, variable->object, &address, sizeof(address)))
            try_address(search, type_target(pointer.type), address);
    }
}

static void try_term(struct search *search, const struct type *type, struct term term)
{
    uint64_t address;
    if (!is_done(search) &&
        term_value(search->walk->rust, &search->flow, search->call->activation, term, &address))
        try_address(search, type, address);
}

// An inlined body, or drop_in_place, starts by loading the state's discriminant.
static void try_inlined(struct search *search, const struct scope *scope, unsigned depth)
{
    struct rust *rust = search->walk->rust;
    const char *name = scope->kind == SCOPE_INLINED ? scope_function_info(scope)->name ?: "" : "";
    bool is_body = starts_with(name, "{async_");
    if (is_body || (starts_with(name, "drop_in_place<") && !search->is_being_polled)) {
        const struct type *state = receiver_of(rust, scope);
        const struct rust_type *type = is_sought(search, state) ? async_type_of(rust, state) : NULL;
        uint32_t load = type ? find_state_load(&search->flow, scope, type) : NO_STEP;
        if (load != NO_STEP) {
            struct term start = search->flow.steps.items[load].effect.place;
            start.offset -= (int64_t)type->state_offset;
            try_term(search, state, start);
        }
    }
    for (size_t i = 0; is_body && i < scope->range_count; i++)
        vector_push(&search->bodies, scope->ranges[i]);
    const struct scope *const *children;
    size_t count = is_body || depth > SCOPE_NESTING_LIMIT ? 0 : scope_children(scope, &children);
    for (size_t i = 0; i < count && !is_done(search); i++)
        try_inlined(search, children[i], depth + 1);
}

static bool is_in_body(const struct search *search, uint64_t pc)
{
    vector_each (range, &search->bodies)
        if (range_holds(*range, pc))
            return true;
    return false;
}

// A trait object is polled through its vtable, which the frame still has. 0 if that is not so.
static uint64_t find_callee(struct search *search, uint32_t step)
{
    struct rust *rust = search->walk->rust;
    const struct symbol *callee = flow_callee(&search->flow, step);
    const struct step *call = &search->flow.steps.items[step];
    uint64_t function;
    if (callee || !search->is_dynamic)
        return callee ? callee->address : 0;
    if (!call->instruction.reads_memory)
        return term_value(rust, &search->flow, search->call->activation, call->effect.stored,
                          &function)
                   ? function
                   : 0;
    return term_value(rust, &search->flow, search->call->activation, call->effect.place,
                      &function) &&
                   target_read_word(rust->target, function, &function)
               ? function
               : 0;
}

// A call that polls or drops the future is given its address, perhaps after that of its result.
static void try_calls(struct search *search, const struct scope *function)
{
    struct rust *rust = search->walk->rust;
    struct flow *flow = &search->flow;
    for (uint32_t step = 0; step < flow->steps.count && !is_done(search); step++) {
        uint64_t pc = flow->steps.items[step].instruction.address;
        uint64_t callee =
            flow_calls(flow, step) && scope_holds(function, pc) && !is_in_body(search, pc)
                ? find_callee(search, step)
                : 0;
        const struct scope *scope = callee ? debuginfo_function_at(rust->debuginfo, callee) : NULL;
        const char *name = scope ? scope_function_info(scope)->name ?: "" : "";
        bool is_drop = starts_with(name, "drop_in_place<");
        const struct type *type =
            is_drop && search->is_being_polled ? NULL : receiver_of(rust, scope);
        bool is_behind_vtable = search->is_dynamic && type && !flow_callee(flow, step) &&
                                (starts_with(name, "poll") || starts_with(name, "{async_"));
        if (!is_sought(search, type) && !is_behind_vtable)
            continue;
        struct machine machine = flow_machine_at(flow, step);
        unsigned argument = architecture.arguments[is_drop ? 0 : future_argument(rust, scope)];
        try_term(search, type, machine.state.registers[argument]);
    }
}

static void try_code(struct search *search)
{
    const struct scope *function = scope_function(search->call->source->scope);
    if (read_function(search->walk->rust, search->call->activation->pc, &search->flow)) {
        try_inlined(search, function, 0);
        try_calls(search, function);
    }
    flow_deinit(&search->flow);
    vector_deinit(&search->bodies);
}

bool find_blocked_on(struct value_walk *walk, const struct call *calls, size_t count,
                     bool is_being_polled)
{
    static const struct {
        void (*try)(struct search *search);
        bool takes_parts;
    } methods[] = {{try_variables, false}, {try_code, false}, {try_code, true}};
    const struct type *future = NULL;
    bool has_types = false;
    for (const struct call *call = calls; call < calls + count && !future; call++) {
        if (call->source->scope && is_block_on(call->source)) {
            has_types |= scope_type_argument(call->source->scope, 0) != NULL;
            future = blocked_on_type(walk->rust, call->source->scope);
        }
    }
    size_t first = walk->count;
    for (size_t method = 0; future && method < COUNT_OF(methods); method++) {
        for (size_t i = 0; i < count && walk->count == first; i++) {
            struct search search = {walk,
                                    &calls[i],
                                    type_spelling(future),
                                    is_being_polled,
                                    .is_dynamic = strstr(type_spelling(future), "dyn "),
                                    .takes_parts = methods[method].takes_parts,
                                    .first = first};
            if (calls[i].source->scope && is_block_on(calls[i].source))
                methods[method].try(&search);
        }
    }
    return future ? walk->count > first : has_types;
}

void read_frame_words(struct rust *rust, const struct activation *activation,
                      struct address_vector *out)
{
    uint64_t word;
    for (unsigned i = 0; i < architecture.general_count; i++)
        if (registers_get(&activation->registers, i, &word))
            vector_push(out, word);
    for (uint64_t at = registers_sp(&activation->registers);
         at < activation->cfa && out->count < FRAME_WORD_LIMIT &&
         target_read_word(rust->target, at, &word);
         at += WORD_SIZE)
        vector_push(out, word);
}
