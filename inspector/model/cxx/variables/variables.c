#include "model/cxx/variables/variables.h"

#include "model/cxx/waits/outside_awaiter.h"

struct listing {
    struct cxx_type *type;
    uint64_t address;
    struct arena *arena;
    struct variable_vector *out;
    bool has_losses;
};

static struct object object_in(const struct listing *listing, struct cxx_slot slot)
{
    if (slot.offset && listing->address)
        return object_at(slot.type, listing->address + slot.offset);
    return (struct object){slot.type, .location.kind = LOCATION_OPTIMISED_OUT};
}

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

static void add(struct listing *listing, struct variable variable)
{
    if (is_closure_pointer(&variable)) {
        add_captures(listing, &variable);
        return;
    }
    listing->has_losses |= variable.object.location.kind == LOCATION_OPTIMISED_OUT;
    vector_push(listing->out, variable);
}

static struct location gather_pieces(const struct listing *listing,
                                     const struct cxx_variable *variable)
{
    size_t count = type_size(variable->slot.type) / WORD_SIZE;
    uint64_t *words = arena_allocate(listing->arena, count, sizeof(*words));
    for (size_t i = 0; i < count; i++)
        if (!target_read_word(cxx_context(listing->type)->target,
                              listing->address + variable->pieces[i], &words[i]))
            return (struct location){LOCATION_UNREADABLE};
    return (struct location){LOCATION_BYTES, .bytes = (const uint8_t *)words,
                             .size = count * WORD_SIZE};
}

static void add_slot(struct listing *listing, const struct cxx_variable *variable)
{
    struct object object = object_in(listing, variable->slot);
    if (variable->pieces && listing->address)
        object.location = gather_pieces(listing, variable);
    if (variable->is_address && object.location.kind == LOCATION_MEMORY)
        object.location = (struct location){
            LOCATION_BYTES, .size = WORD_SIZE,
            .bytes = arena_copy(listing->arena, &object.location.address, 1, WORD_SIZE)};
    add(listing, (struct variable){variable->name, variable->role, object, variable->is_inferred,
                                   variable->is_spent});
}

static const struct cxx_variable *find_variable(const struct cxx_type *type,
                                                const struct scope_variable *variable)
{
    for (size_t i = 0; i < type->variable_count; i++) {
        const struct cxx_variable *in_frame = &type->variables[i];
        if (same_string(in_frame->name, variable->name) &&
            in_frame->declared.line == variable->declared.line &&
            in_frame->declared.column == variable->declared.column)
            return in_frame;
    }
    return NULL;
}

// Clang goes on pointing to places in the frame that other objects have taken since.
static bool is_believable(const struct listing *listing, const struct cxx_variable *in_frame,
                          struct location location)
{
    uint64_t offset = location.address - listing->address;
    if (location.kind != LOCATION_MEMORY || !listing->address || offset >= listing->type->base.size)
        return true;
    for (size_t i = 0; i < SLOT_LIMIT; i++)
        if (in_frame->copies[i] == offset)
            return true;
    return false;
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
        if (in_frame && !is_believable(listing, in_frame, object.location))
            object.location = (struct location){LOCATION_OPTIMISED_OUT};
        bool is_lost = object.location.kind == LOCATION_OPTIMISED_OUT ||
                       object.location.kind == LOCATION_UNREADABLE;
        if (in_frame && in_frame->slot.offset && listing->address &&
            (is_lost || !in_frame->is_inferred))
            add_slot(listing, in_frame);
        else
            add(listing, (struct variable){
                             variable->name,
                             variable->is_parameter ? VARIABLE_ARGUMENT : VARIABLE_LOCAL, object});
    }
}

static void add_arguments(struct listing *listing)
{
    for (size_t i = 0; i < listing->type->variable_count; i++)
        if (listing->type->variables[i].role == VARIABLE_ARGUMENT)
            add_slot(listing, &listing->type->variables[i]);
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

const char *cxx_variables(struct model *model, const struct coroutine *coroutine,
                          const struct native_frame *running, struct arena *arena,
                          struct variable_vector *out)
{
    const struct cxx_point *point = cxx_point_of(coroutine);
    struct cxx_type *type = cxx_type_of(point->base.type);
    struct listing listing = {type, coroutine->address, arena, out};
    cxx_read_variables(type);

    bool has_scope = running && running->source->scope;
    bool is_resting = coroutine->state != COROUTINE_RUNNING;
    if (has_scope ? type->compiler->keeps_all_variables : !is_resting || !point->variables)
        add_arguments(&listing);
    if (has_scope)
        add_running_scope(&listing, running, running->source->scope);
    for (size_t i = 0; is_resting && i < point->variable_count; i++)
        add_slot(&listing, &point->variables[i]);

    if (type->promise.type)
        add_slot(&listing, &(struct cxx_variable){"promise", VARIABLE_PROMISE, type->promise});
    if (coroutine->state == COROUTINE_SUSPENDED && point->awaiter.type)
        vector_push(out,
                    (struct variable){"awaiter", VARIABLE_AWAITER, find_awaiter(model, coroutine)});
    return make_note(&listing, coroutine, arena);
}

void cxx_explain_variables(const struct coroutine *coroutine, const struct native_frame *running,
                           struct explanation *out)
{
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    const char *note =
        cxx_variables(coroutine_model(coroutine), coroutine, running, out->arena, &variables);
    if (note)
        explain(out, ABOUT_VARIABLE, NULL, "%s", note);
}

struct member_vector {
    VECTOR_OF(struct layout_member);
};

// A later name for the same bytes is the better one.
static void add_member(struct member_vector *members, const char *name, const struct type *type,
                       uint64_t offset, uint64_t size, size_t replaceable)
{
    struct layout_member member = {name, type, offset, size};
    for (size_t i = 0; i < replaceable; i++) {
        if (members->items[i].offset == offset && members->items[i].size == size) {
            members->items[i] = member;
            return;
        }
    }
    vector_push(members, member);
}

static void add_slot_member(struct member_vector *members, const char *name, struct cxx_slot slot,
                            size_t replaceable)
{
    if (slot.type && slot.offset)
        add_member(members, name, slot.type, slot.offset, type_size(slot.type), replaceable);
}

static int compare_members(const void *a, const void *b)
{
    return compare_u64(((const struct layout_member *)a)->offset,
                       ((const struct layout_member *)b)->offset);
}

static void list_members(struct cxx_type *type, struct arena *arena, struct member_vector *members)
{
    const struct member *declared;
    size_t count = type->frame_type ? type_members(type->frame_type, &declared) : 0;
    for (size_t i = 0; i < count; i++)
        // Clang 14 gives the pointer to a child the type of its frame.
        if (declared[i].name &&
            (i + 1 == count ||
             declared[i].offset + type_size(declared[i].type) <= declared[i + 1].offset ||
             !same_string(declared[i].name, "__coro_frame")))
            add_member(members, declared[i].name, declared[i].type, declared[i].offset,
                       declared[i].offset == type->index_offset ? type->index_size
                                                                : type_size(declared[i].type),
                       0);
    add_member(members, "resume", NULL, CXX_RESUME_WORD, WORD_SIZE, members->count);
    add_member(members, "destroy", NULL, CXX_DESTROY_WORD, WORD_SIZE, members->count);
    if (type->index_size > 0)
        add_member(members, "index", NULL, type->index_offset, type->index_size, members->count);
    add_slot_member(members, "promise", type->promise, members->count);
    for (size_t i = 0; i < type->point_count; i++)
        add_slot_member(members, arena_format(arena, "awaiter of %s", type->points[i].base.label),
                        type->points[i].awaiter, members->count);
    for (size_t i = 0; i < type->variable_count; i++)
        if (!type->variables[i].is_address)
            add_slot_member(members, type->variables[i].name, type->variables[i].slot,
                            members->count);
    vector_sort(members, compare_members);
}

void cxx_layout(struct model *model, const struct coroutine_type *base, struct arena *arena,
                struct coroutine_layout *out)
{
    (void)model;
    struct cxx_type *type = cxx_type_of(base);
    cxx_read_variables(type);
    SCOPED(vector_deinit) struct member_vector members = {0};
    list_members(type, arena, &members);
    const struct suspend_point **points =
        arena_allocate(arena, type->point_count + 1, sizeof(void *));
    for (size_t i = 0; i < type->point_count; i++)
        points[i] = &type->points[i].base;
    points[type->point_count] = &type->final_point.base;
    *out = (struct coroutine_layout){
        type->declared, arena_copy(arena, members.items, members.count, sizeof(*members.items)),
        members.count, points, type->point_count + 1};
}
