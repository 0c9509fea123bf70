// Which variables does a coroutine declare, and which of them are in scope at a suspend point?
#include "model/cxx/points/evidence.h"
#include "model/cxx/variables/candidates.h"

static void add_variable(struct reading *reading, const struct scope_variable *entry, size_t part)
{
    for (size_t i = 0; part > 0 && i < reading->count; i++) {
        struct candidate *known = &reading->items[i];
        if (!known->entries[part] && known->variable.declared.line == entry->declared.line &&
            same_string(known->variable.name, entry->name) &&
            known->variable.slot.type == entry->type) {
            known->entries[part] = entry;
            return;
        }
    }
    struct candidate candidate = {
        .variable = {entry->name,
                     entry->is_parameter ? VARIABLE_ARGUMENT : VARIABLE_LOCAL,
                     {entry->type},
                     .declared = entry->declared}};
    candidate.entries[part] = entry;
    vector_push(reading, candidate);
}

// Clang marks a structured binding as artificial. Its own variables start with an underscore.
static bool is_binding(const struct reading *reading, const struct scope_variable *variable)
{
    return !reading->body.type->compiler->keeps_all_variables && variable->name &&
           *variable->name != '_' && !variable->is_parameter;
}

static void collect(struct reading *reading, const struct scope *scope, size_t part, int depth)
{
    const struct scope_variable *const *variables;
    for (size_t i = 0, count = scope_variables(scope, &variables); i < count; i++)
        if (cxx_is_users_variable(variables[i]) || is_binding(reading, variables[i]))
            add_variable(reading, variables[i], part);
    const struct scope *const *children;
    for (size_t i = 0, count = scope_children(scope, &children); i < count; i++)
        if (children[i]->kind == SCOPE_BLOCK && depth < SCOPE_DEPTH_LIMIT)
            collect(reading, children[i], part, depth + 1);
}

// They come between the promise and the first awaiter.
static void collect_gcc_arguments(struct reading *reading, const struct type *frame)
{
    const struct member *members;
    for (size_t i = 0, count = type_members(frame, &members); i < count; i++) {
        const char *name = members[i].name;
        if (awaiter_member_kind(name) != CXX_POINT_UNKNOWN)
            break;
        if (!name || starts_with(name, "_Coro_") || same_string(name, "__coro_gro"))
            continue;
        vector_push(reading,
                    (struct candidate){.variable = {name, VARIABLE_ARGUMENT, {members[i].type}}});
        settle(vector_last(reading), members[i].offset,
               REASON(RECORD, "it is a member of the frame"));
    }
}

static bool is_constant_by_type(const struct cxx_variable *variable)
{
    const struct type *type = variable->slot.type;
    while (type->kind == TYPE_TYPEDEF && type_unalias(type) != type &&
           type_unalias(type)->kind != TYPE_UNKNOWN)
        type = type_target(type);
    // As a lock guard does, it may hold nothing but a reference.
    const struct member *members;
    if (type->kind == TYPE_STRUCT && type_members(type, &members) == 1 &&
        members->type->kind == TYPE_REFERENCE)
        return true;
    return same_string(variable->name, "this") || type->kind == TYPE_REFERENCE ||
           (type->kind == TYPE_QUALIFIED && !strstr(type_spelling(type), "volatile"));
}

void declared_collect(struct reading *reading)
{
    struct body *body = &reading->body;
    const struct cxx_type *type = body->type;
    if (type->compiler->keeps_all_variables && type->frame_type)
        collect_gcc_arguments(reading, type->frame_type);
    collect(reading, type->function, 0, 0);
    if (body->ramp.scope)
        collect(reading, body->ramp.scope, 1, 0);

    const struct source *source = type->compiler->keeps_all_variables ? NULL : body_source(body);
    reading->words = source ? source_words(source, position_of(body_name_place(body))) : NULL;
    vector_each (candidate, reading) {
        struct cxx_variable *variable = &candidate->variable;
        for (size_t i = 0; i < PART_COUNT_OF_BODY; i++)
            if (candidate->entries[i])
                variable_formulas(candidate->entries[i], &candidate->formulas[i]);
        if (reading->words)
            source_find_name(reading->words, variable->name, is_argument(candidate),
                             variable->declared.line, &candidate->source);
        // Clang gives no line to a structured binding.
        if (!variable->declared.line && !is_argument(candidate))
            variable->declared.line = candidate->source.declared.line;
        candidate->size = type_size(variable->slot.type);
        candidate->is_fixed = is_constant_by_type(variable) ||
                              (candidate->source.is_found && candidate->source.changes.count == 0);
    }
}

bool declared_around(const struct candidate *candidate, const struct scope *block)
{
    for (; block; block = block->parent)
        for (size_t i = 0; i < PART_COUNT_OF_BODY; i++)
            if (candidate->entries[i] && candidate->entries[i]->scope == block)
                return true;
    return false;
}

bool declared_together(const struct candidate *a, const struct candidate *b)
{
    for (size_t i = 0; i < PART_COUNT_OF_BODY; i++)
        if ((a->entries[i] && declared_around(b, a->entries[i]->scope) &&
             b->variable.declared.line <= a->variable.declared.line) ||
            (b->entries[i] && declared_around(a, b->entries[i]->scope) &&
             a->variable.declared.line <= b->variable.declared.line))
            return true;
    return is_argument(a) || is_argument(b);
}

enum presence declared_at(const struct candidate *candidate, const struct cxx_point *point)
{
    if (is_argument(candidate))
        return PRESENT;
    if (point->kind == CXX_POINT_INITIAL || !point->base.place.line)
        return ABSENT;
    struct position at = position_of(point->base.place),
                    declared = position_of(candidate->variable.declared);
    bool is_in_block = declared_around(candidate, point->scope);
    const struct source_name *source = &candidate->source;
    // Where code is shared between points, the debug info gives only the block around them all.
    if (source->is_found && at.column)
        return position_compare(source->initialised, at) <= 0 &&
                       (is_in_block || position_compare(at, source->scope_end) < 0)
                   ? PRESENT
                   : ABSENT;
    if (!is_in_block || position_compare(declared, at) >= 0)
        return ABSENT;
    return declared.line && declared.line < (point->has_statement ? point->statement_line : at.line)
               ? PRESENT
               : PERHAPS_PRESENT;
}
