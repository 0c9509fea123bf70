// Where each variable lies in the frame. GCC keeps every variable
// in a member. Clang keeps only what outlives a suspension, and when it optimises, says little of
// where: the rest is learnt by following values from the places that DWARF does describe.
#include "model/cxx/catalog.h"
#include "model/cxx/variables/candidates.h"

enum {
    RANGE_LIMIT = 1024,
    PROLOGUE_STEPS = 4,
};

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
static void count_stores(struct reading *reading, const struct part *part)
{
    const struct flow *flow = &part->flow;
    // Before a store of several indexes, one instruction stands for a store on each path.
    SCOPED(map_deinit) struct map merged = {0};
    vector_each (site, &reading->body.sites)
        if (site->part == part && !site->owns_store)
            map_add(&merged, flow->steps.items[site->store].block);
    SCOPED(map_deinit) struct map seen = {0};
    vector_each (step, &flow->steps) {
        struct effect effect = step->effect;
        if (step->instruction.operation == OP_ADDRESS && term_is_frame(effect.place))
            map_add(&reading->addresses_taken, effect.place.offset);
        uint64_t store =
            hash_mix(hash_mix(effect.place.offset, effect.stored.origin), effect.stored.offset);
        bool is_merged = step_writes_frame(step) && map_find(&merged, step->block);
        reading->has_blind_store |= is_merged && effect.place.is_indexed;
        if (!step_writes_frame(step) || effect.place.is_indexed || !map_add(&seen, store))
            continue;
        for (size_t i = 0; i < step->instruction.target.size; i++)
            map_insert(&reading->store_counts, effect.place.offset + i)->number += 1 + is_merged;
    }
}

static size_t store_count(const struct reading *reading, uint64_t offset)
{
    const struct map_entry *stores = map_find(&reading->store_counts, offset);
    return stores ? stores->number : 0;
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

// A prologue has not yet set up what a location relies on, and an epilogue has undone it.
static struct whereabouts locate_in(struct part *part, const struct scope_variable *variable,
                                    size_t piece, struct range range)
{
    const uint64_t places[] = {range.start, range.start + (range.end - range.start) / 2,
                               range.end - 1};
    struct whereabouts first = {0};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        uint32_t step = flow_step_at(&part->flow, places[i]);
        struct whereabouts found =
            step != NO_STEP ? part_locate(part, variable, piece, step) : (struct whereabouts){0};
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

static bool is_header(const struct part *part, uint64_t offset)
{
    vector_each (step, &part->flow.steps) {
        if (!step_writes_frame(step) || (uint64_t)step->effect.place.offset != offset ||
            step->effect.stored.origin != ORIGIN_CONSTANT)
            continue;
        const struct symbol *symbol =
            debuginfo_symbol_at(debuginfo_of_code(part->flow.code), step->effect.stored.offset);
        if (symbol && catalog_role(symbol->name) == CXX_ROLE_RESUME)
            return true;
    }
    return false;
}

// Clang describes a pointer into the frame as if the pointer lay where it points.
static void resolve_pointer(const struct reading *reading, const struct part *part,
                            const struct candidate *candidate, struct whereabouts *found)
{
    struct term address = {ORIGIN_FRAME, .offset = found->offset};
    bool is_pointer = !type_is_object(candidate->variable.slot.type) &&
                      type_unalias(candidate->variable.slot.type)->kind != TYPE_INTEGER;
    if (found->offset && (is_header(part, found->offset) ||
                          (is_pointer &&
                           (!holds_one_value(reading, found->offset) ||
                            slot_of_value(reading, &part->flow, address, WORD_SIZE)) &&
                           (map_find(&reading->addresses_taken, found->offset) ||
                            store_count(reading, found->offset) > 0))))
        *found = (struct whereabouts){.value = address};
}

// Clang may describe word by word an object that lies whole in the frame.
static bool is_in_order(const struct reading *reading, struct part *part,
                        const struct scope_variable *variable, struct whereabouts first,
                        struct range range)
{
    size_t count = 0, words = min_u64(type_size(variable->type) / WORD_SIZE, PIECE_LIMIT);
    if (!first.offset || first.offset + type_size(variable->type) > reading->body.type->base.size ||
        !map_find(&reading->addresses_taken, first.offset))
        return false;
    for (size_t piece = 1; piece < words; piece++) {
        uint64_t offset = locate_in(part, variable, piece, range).offset;
        if (offset && offset != first.offset + piece * WORD_SIZE)
            return false;
        count += offset != 0;
    }
    return count > 0;
}

// Whether a place in the frame is the variable itself, and not a copy of one of its values.
static bool is_own_place(const struct reading *reading, const struct candidate *candidate,
                         struct whereabouts found)
{
    const struct cxx_type *type = reading->body.type;
    // A frame that is elided has its caller's variables around it.
    if (!found.offset || !found.is_whole || candidate->piece > 0 || found.offset >= type->base.size)
        return false;
    return type->compiler->keeps_all_variables || found.is_by_stack ||
           (type_is_object(candidate->variable.slot.type) &&
            (size_of(candidate) > WORD_SIZE || map_find(&reading->addresses_taken, found.offset)));
}

static uint64_t slot_for(const struct reading *reading, const struct candidate *candidate,
                         const struct part *part, struct whereabouts found)
{
    uint64_t offset = found.offset
                          ? found.offset * is_unshared(reading, found.offset)
                          : slot_of_value(reading, &part->flow, found.value, size_of(candidate));
    return offset < reading->body.type->base.size ? offset : 0;
}

// Unoptimised code always starts by setting up a frame pointer.
static bool sets_frame_pointer(const struct flow *flow)
{
    for (uint32_t i = flow->entry; i < flow->steps.count && i < flow->entry + PROLOGUE_STEPS; i++) {
        const struct instruction *instruction = &flow->steps.items[i].instruction;
        if (instruction->operation == OP_MOVE && instruction->target.kind == OPERAND_REGISTER &&
            instruction->target.base == architecture.frame_pointer)
            return instruction->source.kind == OPERAND_REGISTER &&
                   instruction->source.base == architecture.sp;
    }
    return false;
}

static void follow_ranges(struct reading *reading, struct candidate *candidate, size_t copy)
{
    struct part *part = part_of(reading, copy);
    const struct scope_variable *variable = candidate->copies[copy];
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    variable_ranges(variable, &ranges);
    bool keeps_all = reading->body.type->compiler->keeps_all_variables;
    // Optimised code goes by the stack only while the frame's address is spilled.
    bool is_unoptimised =
        sets_frame_pointer(&part->flow) &&
        2 * ranges_total_size(ranges.items, ranges.count) >=
            ranges_total_size(variable->scope->ranges, variable->scope->range_count);
    for (size_t i = 0; !keeps_all && is_unoptimised && i < ranges.count && i < RANGE_LIMIT; i++)
        is_unoptimised = locate_in(part, variable, 0, ranges.items[i]).is_by_stack;
    bool is_split = !candidate->piece && size_of(candidate) > WORD_SIZE;
    for (size_t i = 0; i < ranges.count && i < RANGE_LIMIT && !candidate->lives_there; i++) {
        struct whereabouts found =
            locate_in(part, variable, candidate->piece - !!candidate->piece, ranges.items[i]);
        found.is_by_stack &= is_unoptimised;
        bool may_point_inside = !keeps_all && !found.is_by_stack && !candidate->piece &&
                                size_of(candidate) == WORD_SIZE;
        if (may_point_inside && found.is_whole)
            resolve_pointer(reading, part, candidate, &found);
        if (may_point_inside && term_is_frame(found.value) && is_header(part, found.value.offset)) {
            settle(candidate, found.value.offset);
            candidate->variable.is_address = true;
        } else if (is_own_place(reading, candidate, found) ||
                   (is_split && is_in_order(reading, part, variable, found, ranges.items[i]))) {
            settle(candidate, found.offset);
        } else if (!keeps_all && !is_split) {
            uint64_t offset = slot_for(reading, candidate, part, found);
            // Once the ramp has stored an argument, its own copy may move about.
            if (!offset && copy > 0 && variable->is_parameter)
                continue;
            note_range(reading, candidate, part, ranges.items[i],
                       offset ? add_slot(candidate, offset) : SLOT_LIMIT);
            candidate->has_other_value |= !offset;
        }
    }
}

// GCC appends "_depth_scope" to a member's name.
static bool names_variable(const struct cxx_type *type, const char *member, const char *variable)
{
    if (!member || !starts_with(member, variable))
        return false;
    const char *rest = member + strlen(variable);
    if (!type->compiler->keeps_all_variables)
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
        (type->compiler->keeps_all_variables || type_is_object(found->type) ||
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
    if (candidate->slot_count == 0 && !candidate->piece)
        find_named_member(reading, candidate);
    candidate->is_passed_there =
        candidate->variable.role == VARIABLE_ARGUMENT && candidate->slot_count == 1;
    vector_each (step, &reading->body.resume.flow.steps)
        if (candidate->is_passed_there && !candidate->lives_there && step_writes_frame(step))
            candidate->is_passed_there = (uint64_t)step->effect.place.offset != candidate->slots[0];
}

void slots_find(struct reading *reading)
{
    count_stores(reading, &reading->body.resume);
    count_stores(reading, &reading->body.ramp);
    vector_each (candidate, reading) {
        candidate->number = candidate - reading->items;
        if (!candidate->lives_there)
            find_slots(reading, candidate);
    }
}

void slots_find_pieces(struct reading *reading)
{
    for (size_t i = 0, count = reading->count; i < count; i++) {
        struct candidate whole = reading->items[i];
        size_t size = size_of(&whole);
        if (whole.slot_count > 0 || size <= WORD_SIZE || size % WORD_SIZE != 0 ||
            size > PIECE_LIMIT * WORD_SIZE)
            continue;
        reading->items[i].first_piece = reading->count;
        for (whole.piece = 1; whole.piece * WORD_SIZE <= size; whole.piece++) {
            whole.number = reading->count;
            vector_push(reading, whole);
            find_slots(reading, vector_last(reading));
        }
    }
}
