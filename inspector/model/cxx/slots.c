// Where each variable lies in the frame, and at which points it is alive. GCC keeps every variable
// in a member. Clang keeps only what outlives a suspension, and when it optimises, says little of
// where: the rest is learnt by following values from the places that DWARF does describe.
#include "model/cxx/evidence.h"
#include "model/cxx/objects.h"
#include "model/cxx/source.h"
#include "model/cxx/usage.h"

enum {
    SLOT_LIMIT = 8, // for one variable
    RANGE_LIMIT = 1024,
};

struct candidate {
    struct cxx_variable variable;
    const struct scope_variable *copies[2]; // in the resume function and in the ramp
    uint64_t slots[SLOT_LIMIT];
    size_t number, slot_count, first_part;
    bool lives_there;     // its one slot is the variable itself, not a copy of one of its values
    bool is_passed_there; // it is an argument, and its one slot is filled before the body runs
    bool may_be_early;    // Clang may describe the result of an await from the start of its awaiter
    bool has_other_value; // one that is in no slot
};

// From this step on, DWARF gives a variable the value of one of its slots, or of none.
struct assignment {
    const struct part *part;
    uint32_t step;
    size_t candidate, slot;
};

struct reading {
    struct body body;
    VECTOR_OF(struct candidate);
    struct {
        VECTOR_OF(struct assignment);
    } assignments;
    struct map store_counts, addresses_taken; // by offset
    struct usage usage;
};

static bool declares(const struct scope *scope, const struct candidate *candidate)
{
    for (size_t copy = 0; copy < COUNT_OF(candidate->copies); copy++)
        if (candidate->copies[copy] && candidate->copies[copy]->scope == scope)
            return true;
    return false;
}

static void settle(struct candidate *candidate, uint64_t offset)
{
    candidate->slots[0] = offset;
    candidate->slot_count = 1;
    candidate->lives_there = true;
}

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
                                           .lives_there = true,
                                           .is_passed_there = true});
    }
}

// Returns the slot's number, or SLOT_LIMIT if there are too many.
static size_t add_slot(struct candidate *candidate, uint64_t offset)
{
    size_t number = 0;
    while (number < candidate->slot_count && candidate->slots[number] != offset)
        number++;
    if (number == candidate->slot_count && number < SLOT_LIMIT)
        candidate->slots[candidate->slot_count++] = offset;
    return number;
}

// Counts how many different values the code stores in each byte.
static void count_stores(struct reading *reading, const struct flow *flow)
{
    SCOPED(map_deinit) struct map seen = {0};
    vector_each (step, &flow->steps) {
        struct effect effect = step->effect;
        if (step->instruction.operation == OP_ADDRESS && term_is_frame(effect.place))
            map_add(&reading->addresses_taken, effect.place.offset);
        uint64_t store =
            hash_mix(hash_mix(effect.place.offset, effect.stored.origin), effect.stored.offset);
        if (!step_writes_frame(step) || effect.place.is_indexed || !map_add(&seen, store))
            continue;
        for (size_t i = 0; i < step->instruction.target.size; i++)
            map_insert(&reading->store_counts, effect.place.offset + i)->number++;
    }
}

static size_t store_count(const struct reading *reading, uint64_t offset)
{
    const struct map_entry *stores = map_find(&reading->store_counts, offset);
    return stores ? stores->number : 0;
}

static bool lies_in(struct cxx_slot slot, uint64_t offset)
{
    return slot.offset && slot.type && offset - slot.offset < type_size(slot.type);
}

// Objects whose lives do not overlap take turns in one place, and DWARF goes on pointing there for
// a number that was read from one of them.
static bool is_unshared(const struct reading *reading, uint64_t offset)
{
    const struct cxx_type *type = reading->body.type;
    for (size_t i = 0; i < type->point_count; i++)
        if (lies_in(type->points[i].awaiter, offset) &&
            map_find(&reading->addresses_taken, type->points[i].awaiter.offset))
            return false;
    return offset >= CXX_HEADER_SIZE && store_count(reading, offset) <= 1 &&
           !lies_in(type->promise, offset);
}

// Clang gives each value that outlives a suspension a slot of its own.
static bool holds_one_value(const struct reading *reading, uint64_t offset)
{
    return store_count(reading, offset) == 1 && !map_find(&reading->addresses_taken, offset) &&
           is_unshared(reading, offset);
}

static size_t size_of(const struct candidate *candidate)
{
    return type_size(candidate->variable.slot.type);
}

// A slot that a value is stored to, or else that it was loaded from; or 0.
static uint64_t slot_of_value(const struct reading *reading, const struct flow *flow,
                              struct term value, uint64_t size)
{
    uint64_t offset = 0;
    // A small constant may be stored for any other reason.
    if (value.origin == ORIGIN_UNSET ||
        (value.origin == ORIGIN_CONSTANT && value.offset <= UINT16_MAX))
        return 0;
    vector_each (step, &flow->steps) {
        struct effect effect = step->effect;
        // The last in the frame is the spill: objects that hold a copy come before.
        if (step_writes_frame(step) && !effect.place.is_indexed &&
            term_equals(effect.stored, value) && step->instruction.target.size == size &&
            holds_one_value(reading, effect.place.offset))
            offset = max_u64(offset, effect.place.offset);
    }
    uint32_t load;
    if (!offset && term_step(value, &load) &&
        flow->steps.items[load].instruction.source.size == size)
        offset = flow_loaded_from(flow, value);
    return holds_one_value(reading, offset) ? offset : 0;
}

// Anything else is a number or a pointer, which the optimiser copies freely.
static bool type_is_object(const struct type *type)
{
    enum type_kind kind = type_unalias(type)->kind;
    return kind == TYPE_STRUCT || kind == TYPE_UNION || kind == TYPE_ARRAY;
}

// A prologue has not yet set up what a location relies on, and an epilogue has undone it.
static struct whereabouts locate_in(struct part *part, const struct scope_variable *variable,
                                    struct range range)
{
    const uint64_t places[] = {range.start, range.start + (range.end - range.start) / 2,
                               range.end - 1};
    struct whereabouts first = {0};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        uint32_t step = flow_step_at(&part->flow, places[i]);
        struct whereabouts found =
            step != NO_STEP ? part_locate(part, variable, step) : (struct whereabouts){0};
        if (found.offset || found.value.origin != ORIGIN_UNSET)
            return found;
        first = i == 0 ? found : first;
    }
    return first;
}

// From the start of a range, and of each block in it, the variable's value is this slot's.
static void note_range(struct reading *reading, const struct candidate *candidate,
                       const struct part *part, struct range range, size_t slot)
{
    const struct flow *flow = &part->flow;
    for (uint32_t step = flow_step_at(flow, range.start);
         step < flow->steps.count && flow->steps.items[step].instruction.address < range.end;
         step = flow_block_of(flow, step)->end)
        vector_push(&reading->assignments,
                    (struct assignment){part, step, candidate->number, slot});
}

static void follow_ranges(struct reading *reading, struct candidate *candidate, size_t copy)
{
    struct part *part = part_of(reading, copy);
    const struct scope_variable *variable = candidate->copies[copy];
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    variable_ranges(variable, &ranges);
    bool is_gcc = reading->body.type->compiler == CXX_GCC;
    for (size_t i = 0; i < ranges.count && i < RANGE_LIMIT && !candidate->lives_there; i++) {
        struct whereabouts found = locate_in(part, variable, ranges.items[i]);
        if (found.offset && (is_gcc || type_is_object(variable->type) || found.is_by_stack)) {
            settle(candidate, found.offset);
        } else if (!is_gcc) {
            uint64_t offset =
                found.offset ? found.offset * is_unshared(reading, found.offset)
                             : slot_of_value(reading, &part->flow, found.value, size_of(candidate));
            // Once the ramp has stored an argument, its own copy may move about.
            if (!offset && copy > 0 && variable->is_parameter)
                continue;
            note_range(reading, candidate, part, ranges.items[i],
                       offset ? add_slot(candidate, offset) : SLOT_LIMIT);
            candidate->has_other_value |= !offset;
            candidate->may_be_early |= offset && found.offset;
        }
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
    if (found && matches == 1 &&
        (type->compiler == CXX_GCC || type_is_object(found->type) ||
         map_find(&reading->addresses_taken, found->offset))) {
        settle(candidate, found->offset);
    } else if (found && matches == 1 && candidate->variable.role == VARIABLE_ARGUMENT &&
               holds_one_value(reading, found->offset)) {
        add_slot(candidate, found->offset);
    }
}

static void find_slots(struct reading *reading, struct candidate *candidate)
{
    for (size_t copy = COUNT_OF(candidate->copies); copy-- > 0;)
        if (candidate->copies[copy])
            follow_ranges(reading, candidate, copy);
    if (candidate->slot_count == 0)
        find_named_member(reading, candidate);
    candidate->is_passed_there =
        candidate->variable.role == VARIABLE_ARGUMENT && candidate->slot_count == 1;
    vector_each (step, &reading->body.resume.flow.steps)
        if (candidate->is_passed_there && !candidate->lives_there && step_writes_frame(step))
            candidate->is_passed_there = (uint64_t)step->effect.place.offset != candidate->slots[0];
}

// Whether an earlier variable, which is alive all the while that this one is, has the place.
static bool is_taken(const struct reading *reading, const struct candidate *candidate,
                     uint64_t offset)
{
    const struct scope_variable *variable = candidate->copies[0] ?: candidate->copies[1];
    vector_each (other, reading) {
        if (!other->lives_there || offset - other->slots[0] >= size_of(other))
            continue;
        for (const struct scope *scope = variable->scope; scope; scope = scope->parent)
            if (other->variable.role == VARIABLE_ARGUMENT || declares(scope, other))
                return true;
    }
    return false;
}

// An object that DWARF has lost is the one of its type that the line of its declaration writes.
// The ramp copies the arguments in their order.
static void find_lost_object(struct reading *reading, struct candidate *candidate,
                             const struct slot_vector *objects)
{
    struct body *body = &reading->body;
    bool is_argument = candidate->variable.role == VARIABLE_ARGUMENT;
    int line = is_argument ? 0 : candidate->variable.declared.line;
    uint32_t first = NO_STEP;
    size_t count = 0;
    uint64_t offset = 0;
    vector_each (object, objects) {
        if (object->type != type_unalias(candidate->variable.slot.type) ||
            lies_in(body->type->promise, object->offset) ||
            is_taken(reading, candidate, object->offset))
            continue;
        uint32_t touch = object_first_touch(&body->ramp, *object, line);
        if (touch == NO_STEP && !is_argument)
            touch = object_first_touch(&body->resume, *object, line);
        count += touch != NO_STEP;
        offset = touch < first ? object->offset : offset;
        first = min_u64(first, touch);
    }
    if (count == 1 || (count > 1 && is_argument)) {
        settle(candidate, offset);
        candidate->is_passed_there = is_argument;
        candidate->variable.is_inferred = count > 1;
    }
}

static void find_lost_objects(struct reading *reading)
{
    SCOPED(vector_deinit) struct slot_vector objects = {0};
    bool has_looked = false;
    vector_each (candidate, reading) {
        if (candidate->slot_count > 0 || !type_is_object(candidate->variable.slot.type))
            continue;
        if (!has_looked)
            objects_find(&reading->body, &objects);
        has_looked = true;
        find_lost_object(reading, candidate, &objects);
    }
}

// Each slot has two parts: its bytes, and an empty one that tells whether it is the latest value.
static void read_usage(struct reading *reading)
{
    SCOPED(vector_deinit) struct {
        VECTOR_OF(struct usage_part);
    } parts = {0};
    SCOPED(vector_deinit) struct usage_event_vector events = {0};
    vector_each (candidate, reading) {
        candidate->first_part = parts.count;
        for (size_t i = 0; i < candidate->slot_count; i++) {
            struct range bytes = {candidate->slots[i],
                                  candidate->slots[i] + max_u64(size_of(candidate), 1)};
            bool may_share = candidate->lives_there && reading->body.type->compiler == CXX_CLANG;
            vector_push(&parts, (struct usage_part){
                                    bytes, may_share ? candidate->variable.declared.line : 0});
            vector_push(&parts, (struct usage_part){0});
        }
    }
    vector_each (assignment, &reading->assignments) {
        const struct candidate *candidate = &reading->items[assignment->candidate];
        for (size_t i = 0; i < candidate->slot_count; i++)
            vector_push(&events, (struct usage_event){assignment->part, assignment->step,
                                                      candidate->first_part + 2 * i + 1,
                                                      i == assignment->slot});
    }
    reading->usage = usage_read(&reading->body, parts.items, parts.count, &events);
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
                       size_t slot, size_t rank)
{
    return candidate->is_passed_there || usage_bit(&reading->usage, reading->usage.written, rank,
                                                   candidate->first_part + 2 * slot);
}

static bool is_latest(const struct reading *reading, const struct candidate *candidate, size_t slot,
                      size_t rank)
{
    return (candidate->is_passed_there && !candidate->has_other_value) ||
           usage_bit(&reading->usage, reading->usage.written, rank,
                     candidate->first_part + 2 * slot + 1);
}

static bool is_needed(const struct reading *reading, const struct candidate *candidate, size_t slot,
                      size_t rank)
{
    return usage_bit(&reading->usage, reading->usage.needed, rank,
                     candidate->first_part + 2 * slot);
}

// DWARF may leave out an assignment, so a value that is never read again may be an old one.
static void choose_slot(struct reading *reading, const struct candidate *candidate, size_t rank,
                        struct cxx_variable *variable)
{
    const struct cxx_point *point = &reading->body.type->points[rank];
    for (size_t i = 0; i < candidate->slot_count; i++) {
        if (is_written(reading, candidate, i, rank) && is_latest(reading, candidate, i, rank)) {
            variable->slot.offset = candidate->slots[i];
            variable->is_spent = !is_needed(reading, candidate, i, rank);
            variable->is_inferred =
                variable->is_spent && !never_changes(variable) && point->kind != CXX_POINT_INITIAL;
            variable->is_inferred |= candidate->may_be_early && variable->role == VARIABLE_LOCAL &&
                                     variable->declared.line >= point->statement_line;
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
            variable.is_spent = !is_needed(reading, candidate, 0, rank);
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
    return order ?: compare_u64(a->number, b->number);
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
            home.is_inferred |= !candidate->lives_there && !never_changes(&home);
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
    count_stores(&reading, &reading.body.resume.flow);
    count_stores(&reading, &reading.body.ramp.flow);
    vector_each (candidate, &reading) {
        candidate->number = candidate - reading.items;
        if (!candidate->lives_there)
            find_slots(&reading, candidate);
    }
    if (type->compiler == CXX_CLANG)
        find_lost_objects(&reading);
    read_usage(&reading);
    vector_sort(&reading, compare_candidates);
    for (size_t rank = 0; rank < type->point_count && rank < reading.body.rank_count; rank++)
        read_point(&reading, rank);
    keep_homes(&reading);
    free(reading.items);
    vector_deinit(&reading.assignments);
    map_deinit(&reading.store_counts);
    map_deinit(&reading.addresses_taken);
    body_deinit(&reading.body);
}
