// Which variables does DWARF give a place of their own in the frame? With GCC and with unoptimised
// Clang, any that it puts there. When Clang optimises, it also points to where a value was merely
// loaded from, so the code must be seen to take the address too.
#include "model/cxx/variables/candidates.h"

enum {
    PROLOGUE_STEPS = 12, // within which a frame pointer is set up, if at all
};

static bool overlaps(uint64_t offset, uint64_t size, struct cxx_slot other)
{
    return other.offset && other.type &&
           offset < other.offset + max_u64(type_size(other.type), 1) &&
           other.offset < offset + size;
}

bool place_is_free(const struct reading *reading, const struct candidate *candidate,
                   uint64_t offset)
{
    const struct cxx_type *type = reading->body.type;
    const struct type *own_type = candidate->variable.slot.type;
    uint64_t size = max_u64(candidate->size, 1);
    if (offset < CXX_HEADER_SIZE || offset >= type->base.size || size > type->base.size - offset ||
        (type->index_size && type->index_offset - offset < size) ||
        overlaps(offset, size, type->promise))
        return false;
    vector_each (other, reading)
        if (other != candidate && overlaps(offset, size, other->variable.slot) &&
            declared_together(candidate, other))
            return false;
    // A variable may be the awaiter itself, or hold it.
    for (size_t i = 0; i < type->point_count; i++) {
        struct cxx_slot awaiter = type->points[i].awaiter;
        if (overlaps(offset, size, awaiter) &&
            declared_at(candidate, &type->points[i]) == PRESENT &&
            !type_has_at(own_type, awaiter.offset - offset, awaiter.type))
            return false;
    }
    return true;
}

// Unoptimised code always starts by setting up a frame pointer.
static bool sets_frame_pointer(const struct flow *flow)
{
    for (uint32_t i = flow->entry; i < flow->steps.count && i < flow->entry + PROLOGUE_STEPS; i++) {
        const struct instruction *instruction = &flow->steps.items[i].instruction;
        if (instruction->operation >= OP_CALL)
            break;
        if (operand_is_register(&instruction->target, architecture.frame_pointer))
            return instruction->uses & register_bit(architecture.sp);
    }
    return false;
}

// Where a formula has the variable start in the frame, or 0. A prologue has not yet set up what a
// formula relies on, and an epilogue has undone it.
static uint64_t start_by_formula(struct part *part, const struct formula *formula)
{
    struct range code = formula->code;
    const uint64_t addresses[] = {code.start, code.start + (code.end - code.start) / 2,
                                  code.end - 1};
    for (size_t i = 0; formula->is_address && i < COUNT_OF(addresses); i++) {
        uint32_t step = flow_step_at(&part->flow, addresses[i]);
        if (step == NO_STEP)
            continue;
        struct machine machine = flow_machine_at(&part->flow, step);
        struct formula rest = *formula;
        struct term place =
            term_plus(formula_resolve(&rest, &part->flow, &machine), rest.addend - rest.offset);
        if (term_is_frame(place) && !place.is_indexed && rest.load_count == 0)
            return place.offset > 0 ? place.offset : 0;
    }
    return 0;
}

// Optimised code goes by the stack only while the frame's address is spilled.
static bool is_unoptimised(const struct part *part, const struct formula_vector *formulas,
                           const struct scope *scope)
{
    uint64_t covered = 0;
    vector_each (formula, formulas) {
        if (formula->load_count != 1 || formula->offset)
            return false;
        covered += formula->code.end - formula->code.start;
    }
    return sets_frame_pointer(&part->flow) &&
           2 * covered >= ranges_total_size(scope->ranges, scope->range_count);
}

static bool is_first_written(const struct reading *reading, const struct candidate *candidate,
                             uint64_t offset)
{
    bool is_written = false;
    uses_each(use, &reading->uses, offset, 1)
    {
        if (use->kind == USE_WRITE &&
            (is_argument(candidate) ? use->part == &reading->body.ramp
                                    : use->position.line == candidate->variable.declared.line))
            return true;
        is_written |= use->kind == USE_WRITE;
    }
    return !is_written;
}

// Whether the code treats the bytes at an offset as such a variable, and as nothing around it.
static bool code_agrees(const struct reading *reading, const struct candidate *candidate,
                        uint64_t offset)
{
    const struct type *type = candidate->variable.slot.type;
    if (!place_is_free(reading, candidate, offset) ||
        !uses_take_address(&reading->uses, offset,
                           type_is_object(type) ? max_u64(candidate->size, 1) : 1))
        return false;
    bool is_used_as_such = false, is_used_as_other = false;
    uses_each(use, &reading->uses, CXX_HEADER_SIZE, offset + 1 - CXX_HEADER_SIZE)
    {
        if (!use->type || offset - use->offset >= type_size(use->type) ||
            (use->block && !is_argument(candidate) && !declared_around(candidate, use->block)))
            continue;
        is_used_as_such |= use->offset == offset && same_type(use->type, type);
        is_used_as_other |= use->offset != offset || !type_has_at(type, 0, use->type);
    }
    // A pointer that is said to lie in the frame nearly always points there.
    if (type_is_pointer(type))
        return is_used_as_such && !is_used_as_other && type_unalias(type)->kind != TYPE_REFERENCE;
    if (!type_is_object(type) && !is_used_as_such)
        return !is_used_as_other && is_first_written(reading, candidate, offset);
    return is_used_as_such || !is_used_as_other || candidate->size > 2 * WORD_SIZE;
}

static bool has_no_other_place(struct reading *reading, const struct candidate *candidate,
                               uint64_t offset)
{
    for (size_t i = 0; i < PART_COUNT_OF_BODY; i++)
        vector_each (formula, &candidate->formulas[i])
            if ((start_by_formula(part_of(reading, i), formula) ?: offset) != offset)
                return false;
    return true;
}

// A number or pointer has a place only if the source takes its address, and then just that one. A
// member that was spilled by itself says nothing of where the rest of its object is.
static bool may_be_kept_at(struct reading *reading, const struct candidate *candidate,
                           const struct formula *formula, uint64_t offset)
{
    if (type_is_object(candidate->variable.slot.type))
        return formula->size == candidate->size || (uses_take_address(&reading->uses, offset, 1) &&
                                                    has_no_other_place(reading, candidate, offset));
    const struct cxx_type *type = reading->body.type;
    bool is_handed_on = !candidate->source.is_found || candidate->source.changes.count == 0;
    vector_each (change, &candidate->source.changes)
        is_handed_on |= !change->is_assignment;
    for (size_t i = 0; i < type->point_count; i++)
        if (type->points[i].awaiter.offset == offset &&
            declared_at(candidate, &type->points[i]) != ABSENT)
            return false;
    return is_handed_on && has_no_other_place(reading, candidate, offset);
}

// `f(n)` in the source may take the address of n or its value. The code of that line tells which.
static bool is_handed_out_by_source(const struct reading *reading,
                                    const struct candidate *candidate, uint64_t offset)
{
    uses_each(use, &reading->uses, offset, 1) if (hands_out_at_change(use, candidate)) return true;
    return false;
}

// Then the optimiser may have made it a mere value, of which the frame has an old copy.
static bool is_ever_a_value(const struct candidate *candidate)
{
    for (size_t i = 0; i < PART_COUNT_OF_BODY; i++)
        vector_each (formula, &candidate->formulas[i])
            if (!formula->is_address && formula->base == FROM_REGISTER &&
                formula->load_count == 0 && !(is_argument(candidate) && i > 0))
                return true;
    return false;
}

static void find_by_formulas(struct reading *reading, struct candidate *candidate, size_t number)
{
    const struct cxx_type *type = reading->body.type;
    struct part *part = part_of(reading, number);
    const struct formula_vector *formulas = &candidate->formulas[number];
    bool is_plain =
        formulas->count > 0 && (type->compiler->keeps_all_variables ||
                                is_unoptimised(part, formulas, candidate->entries[number]->scope));
    uint64_t refused = 0;
    vector_each (formula, formulas) {
        uint64_t offset = start_by_formula(part, formula);
        // A frame that is elided has its caller's variables around it.
        if (!offset || offset >= type->base.size || offset == refused)
            continue;
        if (is_plain ? formula->offset == 0 && formula->size == candidate->size
                     : code_agrees(reading, candidate, offset) &&
                           may_be_kept_at(reading, candidate, formula, offset)) {
            bool is_sure = is_plain || is_handed_out_by_source(reading, candidate, offset) ||
                           (type_is_object(candidate->variable.slot.type) &&
                            (candidate->source.is_found || !is_ever_a_value(candidate)));
            settle(candidate, offset,
                   is_sure ? REASON(RECORD, "the debug info puts it in the frame")
                           : REASON(UNCONFIRMED,
                                    "the debug info once puts it there, but no source shows its "
                                    "address being taken, so that may be just a copy"));
            return;
        }
        refused = is_plain ? 0 : offset;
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
         uses_take_address(&reading->uses, found->offset, 1)))
        settle(candidate, found->offset, REASON(RECORD, "it is a member of the frame"));
}

void places_find(struct reading *reading)
{
    // Objects go first, since a number or a pointer may have been loaded from one of them.
    for (int is_object = 1; is_object >= 0; is_object--) {
        vector_each (candidate, reading) {
            if (type_is_object(candidate->variable.slot.type) != is_object)
                continue;
            for (size_t i = PART_COUNT_OF_BODY; i-- > 0 && !candidate->variable.slot.offset;)
                find_by_formulas(reading, candidate, i);
            if (!candidate->variable.slot.offset)
                find_named_member(reading, candidate);
        }
    }
}
