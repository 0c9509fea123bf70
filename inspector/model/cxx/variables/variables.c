#include "model/cxx/variables/variables.h"

#include "code/machine.h"
#include "model/cxx/waits/outside_awaiter.h"

struct listing {
    struct cxx_type *type;
    uint64_t address;
    struct arena *arena;
    struct variable_vector *out;
    bool has_losses;
    struct explanation *why; // may be NULL
};

static bool is_closure_pointer(const struct variable *variable)
{
    if (same_string(variable->name, "__closure"))
        return true;
    const struct type *pointer = type_strip(variable->object.type);
    return same_string(variable->name, "this") && pointer->kind == TYPE_POINTER &&
           !type_strip(type_target(pointer))->name;
}

// GCC puts two underscores before each capture's name.
static void add_captures(struct listing *listing, const struct variable *pointer)
{
    const struct type *closure = type_target(type_strip(pointer->object.type));
    uint64_t address;
    bool is_known = object_integer(cxx_context(listing->type)->target, pointer->object, &address);
    const struct member *members;
    for (size_t i = 0, count = type_members(closure, &members); i < count; i++) {
        const char *name = members[i].name;
        if (!name)
            continue;
        if (listing->type->compiler->keeps_all_variables && starts_with(name, "__"))
            name += 2;
        struct object object = {members[i].type, .location.kind = LOCATION_OPTIMISED_OUT};
        if (is_known)
            object = object_at(members[i].type, address + members[i].offset);
        listing->has_losses |= !is_known;
        vector_push(listing->out, (struct variable){name, VARIABLE_CAPTURE, object,
                                                    pointer->is_inferred, pointer->is_spent});
    }
}

static void add(struct listing *listing, struct variable variable, const struct reason *reason)
{
    bool is_lost = variable.object.location.kind == LOCATION_OPTIMISED_OUT;
    const char *name = is_closure_pointer(&variable) ? "the closure" : variable.name;
    variable.is_inferred = !is_lost && !reason_is_certain(reason);
    if (is_lost || variable.is_inferred)
        explain(listing->why, ABOUT_VARIABLE, reason, "%s is %s", name,
                is_lost ? "optimised out" : "in doubt");
    if (variable.object.location.known)
        explain(listing->why, ABOUT_VARIABLE, NULL,
                "%s is known only in part: the compiler has split it, and keeps only the parts "
                "that are used again",
                name);
    if (is_closure_pointer(&variable)) {
        add_captures(listing, &variable);
        return;
    }
    listing->has_losses |= is_lost;
    vector_push(listing->out, variable);
}

static struct location gather_pieces(const struct listing *listing,
                                     const struct cxx_variable *variable)
{
    size_t size = type_size(variable->slot.type), known_size = 0;
    uint8_t *bytes = arena_allocate(listing->arena, size, 1),
            *known = arena_allocate(listing->arena, size, 1);
    for (size_t i = 0; i < variable->piece_count; i++) {
        const struct cxx_piece *piece = &variable->pieces[i];
        uint64_t word = piece->kind == PIECE_IS_ADDRESS ? listing->address : 0;
        if (piece->kind == PIECE_IN_SLOT &&
            !target_read(cxx_context(listing->type)->target, listing->address + piece->slot, &word,
                         piece->slot_size))
            return (struct location){LOCATION_UNREADABLE};
        word = (piece->is_signed ? (uint64_t)extend_from(word, piece->slot_size) : word) +
               piece->addend;
        memcpy(bytes + piece->offset, &word, piece->size);
        memset(known + piece->offset, UINT8_MAX, piece->size);
        known_size += piece->size;
    }
    return (struct location){LOCATION_BYTES, .bytes = bytes,
                             .known = known_size < size && variable->piece_count ? known : NULL,
                             .size = size};
}

static void add_slot(struct listing *listing, const struct cxx_variable *variable)
{
    struct object object = {variable->slot.type, .location.kind = LOCATION_OPTIMISED_OUT};
    const struct reason *reason = variable->reason;
    if (!listing->address)
        reason = REASON(CODE, "the frame of this call was not found");
    else if (variable->slot.offset)
        object = object_at(variable->slot.type, listing->address + variable->slot.offset);
    else if (cxx_variable_is_known(variable))
        object.location = gather_pieces(listing, variable);
    add(listing,
        (struct variable){variable->name, variable->role, object, .is_spent = variable->is_spent},
        reason);
}

static const struct cxx_variable *find_variable(const struct cxx_type *type,
                                                const struct scope_variable *variable)
{
    for (size_t i = 0; i < type->variable_count; i++) {
        const struct cxx_variable *in_frame = &type->variables[i];
        if (same_string(in_frame->name, variable->name) && in_frame->slot.type == variable->type &&
            (!variable->declared.line || in_frame->declared.line == variable->declared.line) &&
            in_frame->declared.column == variable->declared.column)
            return in_frame;
    }
    return NULL;
}

// Clang writes "its value is this pointer plus 8" just as "it lies at this pointer plus 8". No
// variable has its own place anywhere but in the frame, on the stack or among the globals.
static bool is_behind_pointer(const struct listing *listing, const struct native_frame *running,
                              struct object object)
{
    uint64_t address = object.location.address;
    return object.location.kind == LOCATION_MEMORY && listing->address &&
           !listing->type->compiler->keeps_all_variables && type_size(object.type) <= WORD_SIZE &&
           address - listing->address >= listing->type->base.size &&
           !activation_has_on_stack(running->activation, address) &&
           !target_module_at(cxx_context(listing->type)->target, address);
}

// The native frame knows where a variable is now; the frame has what a register once held.
static void add_running_scope(struct listing *listing, const struct native_frame *running,
                              const struct scope *scope)
{
    if (scope->kind == SCOPE_BLOCK && scope->parent)
        add_running_scope(listing, running, scope->parent);
    const struct scope_variable *const *variables;
    for (size_t i = 0, count = scope_variables(scope, &variables); i < count; i++) {
        const struct scope_variable *variable = variables[i];
        if (!cxx_is_users_variable(variable) ||
            (!variable->is_parameter && variable->declared.line >= running->source->place.line))
            continue;
        const struct cxx_variable *in_frame = find_variable(listing->type, variable);
        struct object object = {variable->type,
                                variable_locate(variable, running->activation, listing->arena)};
        // Clang goes on pointing to places in the frame that other objects have taken since.
        uint64_t offset = object.location.address - listing->address;
        if ((in_frame && object.location.kind == LOCATION_MEMORY && listing->address &&
             offset < listing->type->base.size && offset != in_frame->slot.offset) ||
            is_behind_pointer(listing, running, object))
            object.location = (struct location){LOCATION_OPTIMISED_OUT};
        bool is_lost = object.location.kind == LOCATION_OPTIMISED_OUT ||
                       object.location.kind == LOCATION_UNREADABLE;
        if (in_frame && in_frame->slot.offset && listing->address &&
            (is_lost || reason_is_certain(in_frame->reason)))
            add_slot(listing, in_frame);
        else
            add(listing,
                (struct variable){variable->name,
                                  variable->is_parameter ? VARIABLE_ARGUMENT : VARIABLE_LOCAL,
                                  object},
                is_lost ? REASON(RECORD, "the debug info gives it no location at this instruction")
                        : REASON(RECORD, "the debug info says where it is"));
    }
}

static bool declares(const struct scope *function, const char *name)
{
    const struct scope_variable *const *variables;
    for (size_t i = function ? scope_variables(function, &variables) : 0; i-- > 0;)
        if (same_string(variables[i]->name, name))
            return true;
    return false;
}

// Those that the function which runs the frame does not describe. That may be NULL.
static void add_arguments(struct listing *listing, const struct scope *function)
{
    for (size_t i = 0; i < listing->type->variable_count; i++) {
        const struct cxx_variable *variable = &listing->type->variables[i];
        if (variable->role == VARIABLE_ARGUMENT && !declares(function, variable->name))
            add_slot(listing, variable);
    }
}

static void note_twins(const struct coroutine *coroutine, struct text *note)
{
    const struct cxx_type *type = cxx_type_of(coroutine->point->type);
    const struct cxx_type_vector *twins = map_get(&cxx_model_of(type->base.model)->by_destroy,
                                                  type->destroy.address ?: type->cleanup);
    const char *opening = "The linker folded identical functions, so this may also be ";
    size_t count = 0;
    vector_each (twin, twins) {
        if (*twin == type || !(*twin)->is_prepared ||
            (coroutine->state != COROUTINE_FINISHED &&
             (*twin)->resume.address != type->resume.address))
            continue;
        if (++count <= 3)
            text_format(note, "%s%s", count == 1 ? opening : ", ", (*twin)->base.function);
    }
    if (count == 0 && type->hidden_twin)
        text_format(note, "%s%s. ", opening, type->hidden_twin);
    if (count > 0)
        text_append(note, count > 3 ? " or another. " : ". ");
}

static const char *make_note(const struct listing *listing, const struct coroutine *coroutine,
                             struct arena *arena)
{
    const struct cxx_type *type = listing->type;
    SCOPED(text_deinit) struct text note = {0};
    if (coroutine->flags & COROUTINE_FUNCTION_INFERRED)
        note_twins(coroutine, &note);
    if (!type->function)
        text_append(&note, "There is no debug info for this function; build it with -g. ");
    else if (listing->has_losses && !type->compiler->keeps_all_variables)
        text_append(&note, "Clang keeps in a frame only what is used after a suspension, and its "
                           "optimiser drops the names of some of that. ");
    return note.length > 0 ? arena_substring(arena, note.chars, note.length - 1) : NULL;
}

static struct object find_awaiter(struct model *model, const struct coroutine *coroutine)
{
    const struct cxx_point *point = cxx_point_of(coroutine);
    uint64_t address = outside_awaiter_find(cxx_model_of(model)->waits, coroutine);
    return address ? object_at(point->awaiter.type, address)
                   : (struct object){point->awaiter.type, .location.kind = LOCATION_OPTIMISED_OUT};
}

static const char *list(const struct coroutine *coroutine, const struct native_frame *running,
                        struct arena *arena, struct variable_vector *out, struct explanation *why)
{
    const struct cxx_point *point = cxx_point_of(coroutine);
    struct cxx_type *type = cxx_type_of(point->base.type);
    struct listing listing = {type, coroutine->address, arena, out, .why = why};
    cxx_read_variables(type);

    bool has_scope = running && running->source->scope;
    bool is_resting = coroutine->state != COROUTINE_RUNNING;
    if (has_scope && !type->compiler->keeps_all_variables)
        add_arguments(&listing, scope_function(running->source->scope));
    else if (has_scope || !is_resting || !point->variables)
        add_arguments(&listing, NULL);
    if (has_scope)
        add_running_scope(&listing, running, running->source->scope);
    for (size_t i = 0; is_resting && point->variables && i < point->variable_count; i++)
        add_slot(&listing, &point->variables[i]);

    if (type->promise.type)
        add_slot(&listing,
                 &(struct cxx_variable){"promise", VARIABLE_PROMISE, type->promise,
                                        .reason = REASON(RECORD, "it follows the header")});
    if (coroutine->state == COROUTINE_SUSPENDED && point->awaiter.type)
        vector_push(out, (struct variable){"awaiter", VARIABLE_AWAITER,
                                           find_awaiter(type->base.model, coroutine)});
    return make_note(&listing, coroutine, arena);
}

const char *cxx_variables(struct model *model, const struct coroutine *coroutine,
                          const struct native_frame *running, struct arena *arena,
                          struct variable_vector *out)
{
    (void)model;
    return list(coroutine, running, arena, out, NULL);
}

void cxx_explain_variables(const struct coroutine *coroutine, const struct native_frame *running,
                           struct explanation *out)
{
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    const char *note = list(coroutine, running, out->arena, &variables, out);
    if (note)
        explain(out, ABOUT_VARIABLE, NULL, "%s", note);
}
