// Which variables a coroutine has, and which of them are alive at each suspend point.
#include <limits.h>

#include "model/cxx/points/evidence.h"
#include "model/cxx/variables/candidates.h"

static void add_variable(struct reading *reading, const struct scope_variable *variable,
                         size_t copy)
{
    vector_each (known, reading) {
        if (copy > 0 && !known->copies[copy] && same_string(known->variable.name, variable->name) &&
            known->variable.declared.line == variable->declared.line) {
            known->copies[copy] = variable;
            return;
        }
    }
    struct candidate candidate = {
        .variable = {variable->name,
                     variable->is_parameter ? VARIABLE_ARGUMENT : VARIABLE_LOCAL,
                     {variable->type},
                     .declared = variable->declared}};
    candidate.copies[copy] = variable;
    vector_push(reading, candidate);
}

static void collect(struct reading *reading, const struct scope *scope, size_t copy, int depth)
{
    const struct scope_variable *const *variables;
    for (size_t i = 0, count = scope_variables(scope, &variables); i < count; i++)
        if (cxx_is_users_variable(variables[i]))
            add_variable(reading, variables[i], copy);
    const struct scope *const *children;
    for (size_t i = 0, count = scope_children(scope, &children); i < count; i++)
        if (children[i]->kind == SCOPE_BLOCK && depth < SCOPE_DEPTH_LIMIT)
            collect(reading, children[i], copy, depth + 1);
}

// They come between the promise and the first awaiter.
static void collect_gcc_arguments(struct reading *reading, const struct type *frame)
{
    const struct member *members;
    for (size_t i = 0, count = type_members(frame, &members); i < count; i++) {
        const char *name = members[i].name;
        if (awaiter_member_kind(name) != CXX_POINT_UNKNOWN)
            break;
        if (name && !starts_with(name, "_Coro_") && !same_string(name, "__coro_gro"))
            vector_push(reading,
                        (struct candidate){.variable = {name, VARIABLE_ARGUMENT, {members[i].type}},
                                           .slots = {members[i].offset},
                                           .slot_count = 1,
                                           .lives_there = true,
                                           .is_passed_there = true});
    }
}

// Each slot has two parts: its bytes, and an empty one that tells whether it is the latest value.
static void read_occupancy(struct reading *reading)
{
    SCOPED(vector_deinit) struct {
        VECTOR_OF(struct frame_area);
    } parts = {0};
    SCOPED(vector_deinit) struct occupancy_event_vector events = {0};
    vector_each (candidate, reading) {
        candidate->first_part = parts.count;
        for (size_t i = 0; i < candidate->slot_count; i++) {
            struct range bytes = {candidate->slots[i],
                                  candidate->slots[i] + max_u64(size_of(candidate), 1)};
            bool may_share =
                candidate->lives_there && !reading->body.type->compiler->keeps_all_variables;
            vector_push(&parts, (struct frame_area){
                                    bytes, may_share ? candidate->variable.declared.line : 0});
            vector_push(&parts, (struct frame_area){0});
        }
    }
    vector_each (assignment, &reading->assignments) {
        const struct candidate *candidate = &reading->items[assignment->candidate];
        for (size_t i = 0; i < candidate->slot_count; i++)
            vector_push(&events, (struct occupancy_event){assignment->part, assignment->step,
                                                          candidate->first_part + 2 * i + 1,
                                                          i == assignment->slot});
    }
    reading->occupancy = occupancy_read(&reading->body, parts.items, parts.count, &events);
}

static bool is_in_scope(const struct candidate *candidate, const struct cxx_point *point)
{
    const struct cxx_variable *variable = &candidate->variable;
    if (variable->role == VARIABLE_ARGUMENT)
        return true;
    if (point->kind == CXX_POINT_INITIAL || !point->base.place.line ||
        position_compare(position_of(variable->declared), position_of(point->base.place)) >= 0)
        return false;
    for (const struct scope *scope = point->scope; scope; scope = scope->parent)
        if (declares(scope, candidate))
            return true;
    return false;
}

static bool never_changes(const struct cxx_variable *variable)
{
    return same_string(variable->name, "this") || variable->slot.type->kind == TYPE_QUALIFIED ||
           type_strip(variable->slot.type)->kind == TYPE_REFERENCE;
}

static bool is_written(const struct reading *reading, const struct candidate *candidate,
                       size_t slot, size_t ordinal)
{
    return candidate->is_passed_there ||
           occupancy_bit(&reading->occupancy, reading->occupancy.written, ordinal,
                         candidate->first_part + 2 * slot);
}

static bool is_latest(const struct reading *reading, const struct candidate *candidate, size_t slot,
                      size_t ordinal)
{
    return (candidate->is_passed_there && !candidate->has_other_value) ||
           occupancy_bit(&reading->occupancy, reading->occupancy.written, ordinal,
                         candidate->first_part + 2 * slot + 1);
}

static bool is_needed(const struct reading *reading, const struct candidate *candidate, size_t slot,
                      size_t ordinal)
{
    return occupancy_bit(&reading->occupancy, reading->occupancy.needed, ordinal,
                         candidate->first_part + 2 * slot);
}

static bool assigns_to(const struct source_assignment *assignment,
                       const struct cxx_variable *variable)
{
    return assignment->line >= variable->declared.line &&
           assignment->length == strlen(variable->name) &&
           memcmp(assignment->name, variable->name, assignment->length) == 0;
}

// The optimiser may keep a member apart from its object during a loop, or drop a store. Returns the
// first line from which the object's own place may be out of date, or INT_MAX.
static int find_first_unstored(struct reading *reading, const struct candidate *candidate)
{
    struct cxx_slot variable = {candidate->variable.slot.type, candidate->slots[0]};
    vector_each (each, &reading->written) {
        if (!assigns_to(each, &candidate->variable) ||
            each->line == candidate->variable.declared.line)
            continue;
        bool is_stored = false;
        for (int line = each->line; line <= each->last_line && !is_stored; line++)
            is_stored = part_first_touch(&reading->body.resume, variable, line) != NO_STEP;
        if (!is_stored)
            return each->loop_line;
    }
    return INT_MAX;
}

// The optimiser may put arithmetic off until after a suspension, or have an await's result before
// it, and DWARF says nothing of either.
static bool source_disagrees(const struct reading *reading, const struct cxx_variable *variable,
                             int line)
{
    vector_each (each, &reading->written) {
        bool is_initialiser = each->line == variable->declared.line;
        if (assigns_to(each, variable) &&
            (is_initialiser ? each->last_line >= line : each->loop_line <= line))
            return true;
    }
    return false;
}

// DWARF may leave out an assignment, so a value that is never read again may be an old one.
static void choose_slot(struct reading *reading, const struct candidate *candidate, size_t ordinal,
                        struct cxx_variable *variable)
{
    const struct cxx_point *point = &reading->body.type->points[ordinal];
    for (size_t i = 0; i < candidate->slot_count; i++) {
        if (is_written(reading, candidate, i, ordinal) &&
            is_latest(reading, candidate, i, ordinal) &&
            (is_needed(reading, candidate, i, ordinal) ||
             (candidate->slot_count == 1 && !candidate->has_other_value))) {
            variable->slot.offset = candidate->slots[i];
            variable->is_spent = !is_needed(reading, candidate, i, ordinal);
            variable->is_inferred =
                variable->is_spent && !never_changes(variable) && point->kind != CXX_POINT_INITIAL;
            // The frame may hold only what a changing value is computed from, such as a counter
            // plus 8.
            variable->is_inferred |= candidate->has_other_value && point->kind != CXX_POINT_INITIAL;
            variable->is_inferred |= reading->has_blind_store && !candidate->is_passed_there;
            variable->is_inferred |= variable->role == VARIABLE_LOCAL &&
                                     variable->declared.line >= point->base.place.line;
            variable->is_inferred |= point->kind != CXX_POINT_INITIAL &&
                                     source_disagrees(reading, variable, point->base.place.line);
            return;
        }
    }
}

static bool has_no_state(const struct type *type)
{
    const struct member *members;
    type = type_strip(type);
    return type->kind == TYPE_STRUCT && type_members(type, &members) == 0;
}

// The optimiser splits small objects into words, which it treats as numbers.
static void choose_pieces(struct reading *reading, const struct candidate *candidate,
                          size_t ordinal, struct cxx_variable *variable)
{
    uint64_t offsets[PIECE_LIMIT];
    size_t count = size_of(candidate) / WORD_SIZE;
    bool is_inferred = false;
    for (size_t i = 0; i < count; i++) {
        struct cxx_variable piece = *variable;
        choose_slot(reading, &reading->items[candidate->first_piece + i], ordinal, &piece);
        if (!piece.slot.offset)
            return;
        offsets[i] = piece.slot.offset;
        is_inferred |= piece.is_inferred;
    }
    variable->is_inferred = is_inferred;
    variable->pieces = arena_copy(cxx_arena(reading->body.type), offsets, count, sizeof(*offsets));
}

// If so, GCC declares it in the point's block, which leaves no doubt of the scope.
static bool has_own_awaiter(const struct reading *reading, const struct cxx_point *point)
{
    vector_each (candidate, reading)
        if (candidate->lives_there && candidate->slots[0] == point->awaiter.offset)
            return false;
    return point->awaiter.offset != 0;
}

// False if the variable is not alive at the point.
static bool place_at(struct reading *reading, const struct candidate *candidate, size_t ordinal,
                     struct cxx_variable *variable)
{
    const struct cxx_type *type = reading->body.type;
    const struct cxx_point *point = &type->points[ordinal];
    if (candidate->piece || !is_in_scope(candidate, point))
        return false;
    // The await may be part of the variable's own initialiser.
    bool is_argument = variable->role == VARIABLE_ARGUMENT;
    if (candidate->lives_there) {
        variable->slot.offset = candidate->slots[0];
        variable->is_spent = !is_needed(reading, candidate, 0, ordinal);
        variable->is_inferred |=
            point->kind != CXX_POINT_INITIAL && point->base.place.line >= candidate->stale_from;
        // The program's own functions that never return leave false paths in the flow, which pass
        // by initialisers.
        bool is_initialised = point->has_statement && has_own_awaiter(reading, point) &&
                              variable->declared.line < point->statement_line &&
                              part_first_touch(&reading->body.resume, variable->slot,
                                               variable->declared.line) != NO_STEP;
        bool is_made = is_written(reading, candidate, 0, ordinal);
        if ((is_made && (is_argument || !occupancy_is_unreached(&reading->occupancy, ordinal))) ||
            (variable->declared.line < point->base.place.line && has_no_state(variable->slot.type)))
            return true;
        // A statement that spans lines may be marked on a later one than its variable's.
        variable->is_inferred |= variable->is_spent;
        return is_made || is_initialised;
    }
    if (candidate->first_piece)
        choose_pieces(reading, candidate, ordinal, variable);
    else
        choose_slot(reading, candidate, ordinal, variable);
    return variable->slot.offset || variable->pieces ||
           (!type->compiler->keeps_all_variables &&
            (is_argument || variable->declared.line < point->statement_line));
}

// Arguments first and then locals, each as they are declared.
static void insert_in_order(struct cxx_variable *variables, size_t count,
                            struct cxx_variable variable)
{
    size_t at = count;
    for (; at > 0; at--) {
        const struct cxx_variable *before = &variables[at - 1];
        if (before->role == VARIABLE_ARGUMENT ||
            (variable.role == VARIABLE_LOCAL &&
             position_compare(position_of(before->declared), position_of(variable.declared)) <= 0))
            break;
        variables[at] = *before;
    }
    variables[at] = variable;
}

static void read_point(struct reading *reading, size_t ordinal)
{
    struct cxx_type *type = reading->body.type;
    struct cxx_point *point = &type->points[ordinal];
    SCOPED_FREE struct cxx_variable *variables =
        must_allocate(reading->count + 1, sizeof(*variables));
    vector_each (candidate, reading) {
        struct cxx_variable variable = candidate->variable;
        if (!place_at(reading, candidate, ordinal, &variable))
            continue;
        // What is in scope is no surer than the line.
        variable.is_inferred |= variable.role == VARIABLE_LOCAL &&
                                !type->compiler->keeps_all_variables &&
                                point->base.is_line_inferred;
        insert_in_order(variables, point->variable_count++, variable);
    }
    point->variables =
        arena_copy(cxx_arena(type), variables, point->variable_count + 1, sizeof(*variables));
}

static void keep_all_variables(struct reading *reading)
{
    struct cxx_type *type = reading->body.type;
    struct cxx_variable *all = arena_allocate(cxx_arena(type), reading->count + 1, sizeof(*all));
    type->variables = all;
    vector_each (candidate, reading) {
        struct cxx_variable variable = candidate->variable;
        if (candidate->piece)
            continue;
        variable.copies =
            arena_copy(cxx_arena(type), candidate->slots, SLOT_LIMIT, sizeof(*candidate->slots));
        if (candidate->lives_there || (candidate->slot_count == 1 && !candidate->has_other_value)) {
            variable.slot.offset = candidate->slots[0];
            variable.is_inferred |= !candidate->lives_there && !never_changes(&variable);
        }
        insert_in_order(all, type->variable_count++, variable);
    }
}

void cxx_read_variables(struct cxx_type *type)
{
    if (type->has_variables || !type->function)
        return;
    type->has_variables = true;
    struct reading reading = {0};
    body_read(&reading.body, type);
    if (type->compiler->keeps_all_variables && type->frame_type)
        collect_gcc_arguments(&reading, type->frame_type);
    collect(&reading, type->function, 0, 0);
    if (reading.body.ramp.scope)
        collect(&reading, reading.body.ramp.scope, 1, 0);
    slots_find(&reading);
    if (!type->compiler->keeps_all_variables) {
        const struct source *source = body_source(&reading.body);
        if (source)
            source_assignments(source, position_of(body_name_place(&reading.body)),
                               &reading.written);
        objects_find(&reading);
        slots_find_pieces(&reading);
        arguments_find_by_elimination(&reading);
    }
    read_occupancy(&reading);
    vector_each (candidate, &reading)
        candidate->stale_from =
            candidate->lives_there && type_is_object(candidate->variable.slot.type)
                ? find_first_unstored(&reading, candidate)
                : INT_MAX;

    for (size_t ordinal = 0; ordinal < type->point_count && ordinal < reading.body.point_count;
         ordinal++)
        read_point(&reading, ordinal);
    keep_all_variables(&reading);
    free(reading.items);
    vector_deinit(&reading.assignments);
    vector_deinit(&reading.written);
    map_deinit(&reading.store_counts);
    map_deinit(&reading.addresses_taken);
    body_deinit(&reading.body);
}
