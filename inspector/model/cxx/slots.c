// Where each variable lies in the frame, and at which points it is alive. GCC keeps every variable
// in a member. Clang keeps only what outlives a suspension, and when it optimises, says little of
// where: the rest is learnt by following values from the places that DWARF does describe.
#include "model/cxx/evidence.h"
#include "model/cxx/source.h"
#include "model/cxx/usage.h"

enum {
    SLOT_LIMIT = 8, // for one variable
    PROBE_LIMIT = 64,
};

struct candidate {
    struct cxx_variable variable;
    const struct scope_variable *copies[2]; // in the resume function and in the ramp
    uint64_t slots[SLOT_LIMIT];
    size_t slot_count, first_part;
    bool lives_there;     // its one slot is the variable itself, not a copy of one of its values
    bool has_other_value; // one that is in no slot
};

struct reading {
    struct body body;
    VECTOR_OF(struct candidate);
    struct usage usage;
};

static struct part *part_of(struct reading *reading, size_t copy)
{
    return copy == 0 ? &reading->body.resume : &reading->body.ramp;
}

bool cxx_is_users_variable(const struct scope_variable *variable)
{
    return variable->name && !starts_with(variable->name, "_Coro_") &&
           !same_string(variable->name, "frame_ptr") &&
           (!variable->is_artificial ||
            (variable->is_parameter && same_string(variable->name, "this")));
}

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
                                           .lives_there = true});
    }
}

static void add_slot(struct candidate *candidate, uint64_t offset)
{
    for (size_t i = 0; i < candidate->slot_count; i++)
        if (candidate->slots[i] == offset)
            return;
    if (candidate->slot_count < SLOT_LIMIT)
        candidate->slots[candidate->slot_count++] = offset;
    else
        candidate->has_other_value = true;
}

static bool is_spill(const struct cxx_type *type, uint64_t offset)
{
    return offset >= CXX_HEADER_SIZE &&
           offset - type->promise.offset >=
               (type->promise.type ? type_size(type->promise.type) : 0);
}

// The slot that a value was loaded from, or else the only one that it is stored to; or 0.
static uint64_t slot_of_value(const struct reading *reading, const struct flow *flow,
                              struct term value, uint64_t size)
{
    const struct cxx_type *type = reading->body.type;
    uint64_t offset = flow_loaded_from(flow, value);
    uint32_t load;
    if (offset && term_step(value, &load))
        return flow->steps.items[load].instruction.source.size == size && is_spill(type, offset)
                   ? offset
                   : 0;
    if (value.origin < ORIGIN_ENTRY)
        return 0;
    vector_each (step, &flow->steps) {
        struct effect effect = step->effect;
        // The last in the frame is the spill: objects that hold a copy come before.
        if (step_writes_frame(step) && !effect.place.is_indexed &&
            term_equals(effect.stored, value) && step->instruction.target.size == size &&
            is_spill(type, effect.place.offset))
            offset = max_u64(offset, effect.place.offset);
    }
    return offset;
}

static uint64_t slot_at(struct reading *reading, const struct candidate *candidate, size_t copy,
                        uint32_t step, struct whereabouts *found)
{
    struct part *part = part_of(reading, copy);
    *found = part_locate(part, candidate->copies[copy], step);
    return found->offset
               ?: slot_of_value(reading, &part->flow, found->value,
                                type_size(candidate->variable.slot.type));
}

// Anything else is a number or a pointer, which the optimiser copies freely.
static bool type_is_object(const struct type *type)
{
    enum type_kind kind = type_strip(type)->kind;
    return kind == TYPE_STRUCT || kind == TYPE_UNION || kind == TYPE_ARRAY;
}

static void follow_ranges(struct reading *reading, struct candidate *candidate, size_t copy)
{
    const struct flow *flow = &part_of(reading, copy)->flow;
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    variable_ranges(candidate->copies[copy], &ranges);
    bool is_gcc = reading->body.type->compiler == CXX_GCC;
    for (size_t i = 0; i < ranges.count && i < PROBE_LIMIT; i++) {
        // A prologue has not yet set up what a location relies on, and an epilogue has undone it.
        struct range range = ranges.items[i];
        const uint64_t places[] = {range.start, range.start + (range.end - range.start) / 2,
                                   range.end - 1};
        struct whereabouts found = {0};
        uint64_t slot = 0;
        for (size_t k = 0; k < COUNT_OF(places) && !slot; k++) {
            uint32_t step = flow_step_at(flow, places[k]);
            slot = step != NO_STEP ? slot_at(reading, candidate, copy, step, &found) : 0;
        }
        if (slot && (found.offset || !is_gcc))
            add_slot(candidate, slot);
        else if (copy == 0 || candidate->variable.role != VARIABLE_ARGUMENT)
            candidate->has_other_value = true;
        candidate->lives_there |= found.offset && (is_gcc || ranges.count == 1 ||
                                                   type_is_object(candidate->variable.slot.type));
        if (is_gcc && candidate->lives_there)
            return;
    }
}

// GCC appends "_depth_scope" to a member's name.
static bool names_variable(const struct cxx_type *type, const char *member, const char *variable)
{
    if (!member || !starts_with(member, variable))
        return false;
    const char *rest = member + strlen(variable);
    if (type->compiler == CXX_CLANG)
        return *rest == '\0';
    size_t separators = 0;
    for (const char *at = rest; *at; at++)
        separators += *at == '_';
    return *rest == '_' && separators == 2 && strspn(rest, "_0123456789") == strlen(rest);
}

static void find_named_member(struct reading *reading, struct candidate *candidate)
{
    const struct cxx_type *type = reading->body.type;
    const char *name = candidate->variable.name;
    const struct member *members, *found = NULL;
    size_t matches = 0;
    for (size_t i = 0, count = type->frame_type ? type_members(type->frame_type, &members) : 0;
         i < count; i++) {
        if (names_variable(type, members[i].name, name)) {
            found = &members[i];
            matches++;
        }
    }
    vector_each (other, reading)
        matches += other != candidate && same_string(other->variable.name, name);
    if (found && matches == 1 && (type->compiler == CXX_GCC || candidate->slot_count <= 1)) {
        candidate->slots[0] = found->offset;
        candidate->slot_count = 1;
        candidate->lives_there |= type->compiler == CXX_GCC || type_is_object(found->type);
    }
}

static void find_slots(struct reading *reading, struct candidate *candidate)
{
    for (size_t copy = 0; copy < COUNT_OF(candidate->copies); copy++)
        if (candidate->copies[copy])
            follow_ranges(reading, candidate, copy);
    if (candidate->slot_count == 0)
        find_named_member(reading, candidate);
    candidate->lives_there &= candidate->slot_count == 1;
}

static void read_usage(struct reading *reading)
{
    SCOPED(vector_deinit) struct range_vector parts = {0};
    vector_each (candidate, reading) {
        uint64_t size = max_u64(type_size(candidate->variable.slot.type), 1);
        candidate->first_part = parts.count;
        for (size_t i = 0; i < candidate->slot_count; i++)
            vector_push(&parts, (struct range){candidate->slots[i], candidate->slots[i] + size});
    }
    reading->usage = usage_read(&reading->body, parts.items, parts.count);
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
        for (size_t copy = 0; copy < COUNT_OF(candidate->copies); copy++)
            if (candidate->copies[copy] && candidate->copies[copy]->scope == scope)
                return true;
    return false;
}

static bool never_changes(const struct cxx_variable *variable)
{
    return same_string(variable->name, "this") || variable->slot.type->kind == TYPE_QUALIFIED ||
           type_strip(variable->slot.type)->kind == TYPE_REFERENCE;
}

static bool is_written(const struct reading *reading, const struct candidate *candidate,
                       size_t slot, size_t rank)
{
    return candidate->variable.role == VARIABLE_ARGUMENT && candidate->slot_count == 1
               ? true
               : usage_bit(&reading->usage, reading->usage.written, rank,
                           candidate->first_part + slot);
}

// Which of a variable's copies is its value at a point.
static void choose_slot(struct reading *reading, const struct candidate *candidate, size_t rank,
                        struct cxx_variable *variable)
{
    struct whereabouts found;
    body_each_site(site, &reading->body, rank)
    {
        size_t copy = site->part == &reading->body.ramp;
        uint64_t slot = candidate->copies[copy]
                            ? slot_at(reading, candidate, copy, site->last_step, &found)
                            : 0;
        for (size_t i = 0; i < candidate->slot_count; i++)
            if (candidate->slots[i] == slot && is_written(reading, candidate, i, rank))
                variable->slot.offset = slot;
    }
    if (variable->slot.offset)
        return;
    bool is_only_value = candidate->slot_count == 1 && !candidate->has_other_value;
    size_t choices = 0;
    for (size_t i = 0; i < candidate->slot_count; i++) {
        bool is_needed =
            usage_bit(&reading->usage, reading->usage.needed, rank, candidate->first_part + i);
        if (is_written(reading, candidate, i, rank) && (is_needed || is_only_value) &&
            choices++ == 0)
            variable->slot.offset = candidate->slots[i];
    }
    if (choices != 1)
        variable->slot.offset = 0;
    variable->is_inferred = variable->slot.offset && !never_changes(variable) &&
                            reading->body.type->points[rank].kind != CXX_POINT_INITIAL;
}

static bool has_no_state(const struct type *type)
{
    const struct member *members;
    type = type_strip(type);
    return type->kind == TYPE_STRUCT && type_members(type, &members) == 0;
}

static void read_point(struct reading *reading, size_t rank)
{
    struct cxx_type *type = reading->body.type;
    struct cxx_point *point = &type->points[rank];
    struct cxx_variable *variables =
        arena_allocate(cxx_arena(type), reading->count + 1, sizeof(*variables));
    point->variables = variables;
    vector_each (candidate, reading) {
        struct cxx_variable variable = candidate->variable;
        if (!is_in_scope(candidate, point))
            continue;
        // The await may be part of the variable's own initialiser.
        bool is_earlier =
            variable.role == VARIABLE_ARGUMENT || variable.declared.line < point->base.place.line;
        if (candidate->lives_there) {
            if (!is_written(reading, candidate, 0, rank) &&
                !(is_earlier && has_no_state(variable.slot.type)))
                continue;
            variable.slot.offset = candidate->slots[0];
        } else {
            choose_slot(reading, candidate, rank, &variable);
        }
        if (!variable.slot.offset &&
            (type->compiler == CXX_GCC || !is_earlier ||
             (variable.role == VARIABLE_LOCAL && variable.declared.line >= point->statement_line)))
            continue;
        variables[point->variable_count++] = variable;
    }
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->variable.role != b->variable.role)
        return compare_u64(a->variable.role, b->variable.role);
    int order =
        a->variable.role == VARIABLE_LOCAL
            ? position_compare(position_of(a->variable.declared), position_of(b->variable.declared))
            : 0;
    return order ?: compare_u64(a->first_part, b->first_part);
}

static void keep_homes(struct reading *reading)
{
    struct cxx_type *type = reading->body.type;
    struct cxx_variable *homes =
        arena_allocate(cxx_arena(type), reading->count + 1, sizeof(*homes));
    type->homes = homes;
    vector_each (candidate, reading) {
        struct cxx_variable home = candidate->variable;
        if (candidate->lives_there || (candidate->slot_count == 1 && !candidate->has_other_value)) {
            home.slot.offset = candidate->slots[0];
            home.is_inferred = !candidate->lives_there && !never_changes(&home);
        }
        homes[type->home_count++] = home;
    }
}

void cxx_read_variables(struct cxx_type *type)
{
    if (type->has_variables || !type->function)
        return;
    type->has_variables = true;
    struct reading reading = {0};
    body_read(&reading.body, type);
    if (type->compiler == CXX_GCC && type->frame_type)
        collect_gcc_arguments(&reading, type->frame_type);
    collect(&reading, type->function, 0, 0);
    if (reading.body.ramp.scope)
        collect(&reading, reading.body.ramp.scope, 1, 0);
    vector_each (candidate, &reading) {
        candidate->first_part = candidate - reading.items;
        if (!candidate->lives_there)
            find_slots(&reading, candidate);
    }
    vector_sort(&reading, compare_candidates);
    read_usage(&reading);
    for (size_t rank = 0; rank < type->point_count && rank < reading.body.rank_count; rank++)
        read_point(&reading, rank);
    keep_homes(&reading);
    free(reading.items);
    body_deinit(&reading.body);
}
