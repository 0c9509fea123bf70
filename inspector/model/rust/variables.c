#include "model/rust/variables.h"

#include "model/rust/fields.h"
#include "model/rust/moves.h"
#include "model/rust/states.h"
#include "model/rust/tasks.h"

struct listing {
    struct rust *rust;
    const struct coroutine *coroutine;
    struct rust_point *point;
    struct arena *arena;
    struct variable_vector *variables;
    struct explanation *explanation;
};

static bool has_slot(const struct rust_point *point, enum slot_kind kind, const char *name)
{
    for (size_t i = 0; i < point->slot_count; i++)
        if (point->slots[i].kind == kind && same_string(point->slots[i].name, name))
            return true;
    return false;
}

// What select! and join! declare. The futures in them are coroutines of their own.
static bool is_from_macro(const struct rust_point *point, const char *name)
{
    return !same_string(point->variant->declared.file, point_located(&point->base)->place.file) &&
           (starts_with(name, "futures") || starts_with(name, "_fut") ||
            same_string(name, "disabled"));
}

// A move of one of these is a copy, and leaves the original as good as it was.
static bool is_copied(const struct type *type)
{
    return (type->kind >= TYPE_BOOL && type->kind <= TYPE_FLOAT) || type->kind == TYPE_ENUM ||
           (type->name && *type->name == '&');
}

// The state of a future of the user's own making tells what it waits for.
static bool is_users_future(struct rust *rust, const struct type *type)
{
    return type->kind == TYPE_STRUCT && !is_async_state(type) &&
           !runtimes_library_of(rust->base.context->runtimes,
                                (struct code_name){type_spelling(type)});
}

// False if the variable is not to be shown.
static bool judge(const struct listing *listing, const struct slot *slot, struct variable *variable)
{
    struct rust *rust = listing->rust;
    struct rust_point *point = listing->point;
    struct explanation *out = listing->explanation;
    if (slot->kind == SLOT_SPENT_ARGUMENT) {
        if (has_slot(point, SLOT_LOCAL, slot->name))
            return false;
        variable->is_inferred = variable->is_spent = true;
        if (is_copied(slot->type))
            explain(
                out, ABOUT_VARIABLE,
                REASON(UNCONFIRMED,
                       "it is not kept across this await, so this is the value that was passed"),
                "%s is in doubt", slot->name);
        else
            explain(
                out, ABOUT_VARIABLE,
                REASON(RECORD, "it is not kept across this await, and the argument was moved from"),
                "%s is left out", slot->name);
        return is_copied(slot->type);
    }
    if (slot->kind == SLOT_AWAITEE || point->index == UNRESUMED ||
        !type_needs_drop(rust, slot->type))
        return true;
    const struct rust_type *future = async_type_of(rust, slot->type);
    const struct rust_point *inner =
        future ? stored_point(rust->target->reader, future, variable->object.location.address)
               : NULL;
    const struct moves *moves =
        moves_at(rust, rust->target->reader, point, coroutine_start(listing->coroutine));
    if ((inner && inner->index >= FIRST_AWAIT) ||
        (moves->is_known && moves->is_dropped[slot - point->slots]))
        return true;
    if (moves->is_known)
        explain(
            out, ABOUT_VARIABLE,
            REASON(CODE,
                   "dropping the future here would not drop it, so it was moved or dropped before"),
            "%s is left out", variable->name);
    else
        explain(out, ABOUT_VARIABLE,
                REASON(UNCONFIRMED,
                       "the code that drops this future was not found, so it may have been moved"),
                "%s is in doubt", variable->name);
    variable->is_inferred = true;
    return !moves->is_known;
}

static struct variable variable_of_slot(const struct listing *listing, const struct slot *slot)
{
    const struct rust_type *type = rust_type_of(listing->coroutine);
    struct variable variable = {
        slot->name, VARIABLE_LOCAL,
        object_at(slot->type, coroutine_start(listing->coroutine) + slot->offset)};
    if (slot->kind == SLOT_AWAITEE)
        return (struct variable){"awaited", VARIABLE_AWAITER, variable.object};
    if (slot->kind == SLOT_CAPTURE && !starts_with(type->type->name, "{async_fn"))
        variable.role = VARIABLE_CAPTURE;
    else if (slot->kind != SLOT_LOCAL || has_slot(listing->point, SLOT_SPENT_ARGUMENT, slot->name))
        variable.role = VARIABLE_ARGUMENT;
    // A block borrows what it does not move.
    if (variable.role == VARIABLE_CAPTURE && starts_with(slot->name, "_ref__") &&
        slot->type->kind == TYPE_POINTER) {
        variable.name += strlen("_ref__");
        variable.object = object_dereference(listing->rust->target, variable.object);
    }
    return variable;
}

// The slot that has an argument's value now: its local, or else the argument itself.
static const struct slot *in_order(const struct rust_point *point, const struct slot *slot)
{
    if (slot->kind == SLOT_LOCAL)
        return has_slot(point, SLOT_SPENT_ARGUMENT, slot->name) ? NULL : slot;
    for (size_t i = 0; slot->kind == SLOT_SPENT_ARGUMENT && i < point->slot_count; i++)
        if (point->slots[i].kind == SLOT_LOCAL && same_string(point->slots[i].name, slot->name))
            return &point->slots[i];
    return slot;
}

static const char *list_stored(const struct listing *listing)
{
    struct rust_point *point = listing->point;
    const char *note = NULL;
    point_read_slots(listing->rust, point);
    for (size_t i = 0; i < point->slot_count; i++) {
        const struct slot *slot = point->slots[i].name ? in_order(point, &point->slots[i]) : NULL;
        if (!slot || is_from_macro(point, slot->name) ||
            (slot->kind == SLOT_AWAITEE && !is_users_future(listing->rust, slot->type)))
            continue;
        struct variable variable = variable_of_slot(listing, slot);
        if (judge(listing, slot, &variable) && listing->variables)
            vector_push(listing->variables, variable);
        if (slot->hides_another)
            note = arena_format(
                listing->arena,
                "a later variable is also called %s, and the debug info describes only the first",
                slot->name);
    }
    return note;
}

// The body has each argument twice: the one that was passed, and the local that it was moved into.
static void list_running(struct rust *rust, const struct rust_type *type,
                         const struct native_frame *running, struct arena *arena,
                         struct variable_vector *out)
{
    SCOPED(vector_deinit) struct variable_vector all = {0};
    SCOPED(map_deinit) struct map names = {0};
    variables_of_frame(running->source, running->activation, arena, &all);
    struct rust_point *start = &type->points[UNRESUMED];
    point_read_slots(rust, start);
    size_t first = out->count;
    vector_each (variable, &all) {
        if (starts_with(variable->name, "__") || same_string(variable->name, "_task_context") ||
            !map_add(&names, hash_string(variable->name)))
            continue;
        if (has_slot(start, SLOT_CAPTURE, variable->name))
            variable->role =
                starts_with(type->type->name, "{async_fn") ? VARIABLE_ARGUMENT : VARIABLE_CAPTURE;
        // Between two awaits, nothing tells whether it has been moved from.
        variable->is_inferred |= variable->object.location.kind == LOCATION_MEMORY &&
                                 type_needs_drop(rust, variable->object.type);
        vector_push(out, *variable);
    }
    for (size_t low = first, high = out->count; low + 1 < high; low++) {
        struct variable outer = out->items[--high];
        out->items[high] = out->items[low];
        out->items[low] = outer;
    }
}

// A task with no async state has its result, or else its future.
static const char *list_task(struct rust *rust, const struct coroutine *task,
                             struct variable_vector *out)
{
    const struct task_kind *kind = task_kind_of(task);
    if (task->flags & RUST_UNDER_BLOCK_ON)
        return "its state was not found; this address is that of block_on's frame";
    if (!kind->future)
        return "the program has no types in its debug info; `debug = true` gives variables, lines "
               "and the futures that each task awaits";
    struct object stage = object_at(kind->stage, task->address + kind->stage_offset);
    if (task->state == COROUTINE_FINISHED && kind->stage)
        vector_push(out, (struct variable){"result", VARIABLE_RESULT,
                                           field_of(rust, stage, "Finished.__0")});
    else if (task->state != COROUTINE_FINISHED)
        vector_push(out,
                    (struct variable){"future", VARIABLE_AWAITER,
                                      object_at(kind->future, task->address + kind->future_offset),
                                      task->state == COROUTINE_RUNNING});
    return NULL;
}

const char *rust_variables(struct model *model, const struct coroutine *coroutine,
                           const struct native_frame *running, struct arena *arena,
                           struct variable_vector *out)
{
    struct rust *rust = rust_of(model);
    const struct rust_type *type = rust_type_of(coroutine);
    if (coroutine->flags & COROUTINE_ONLY_HOLDS)
        return list_task(rust, coroutine, out);
    if (!(coroutine->flags & RUST_IS_BETWEEN))
        return list_stored(
            &(struct listing){rust, coroutine, rust_point_of(coroutine), arena, out});
    if (!running)
        return "it is running, so its variables are on its thread's stack";
    list_running(rust, type, running, arena, out);
    return NULL;
}

void explain_variables(struct rust *rust, const struct coroutine *coroutine,
                       struct explanation *out)
{
    if (!(coroutine->flags & (COROUTINE_ONLY_HOLDS | RUST_IS_BETWEEN)))
        list_stored(&(struct listing){rust, coroutine, rust_point_of(coroutine), out->arena,
                                      .explanation = out});
}
