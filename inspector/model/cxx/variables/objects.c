#include "code/callee.h"
#include "model/cxx/variables/candidates.h"

struct slot_vector {
    VECTOR_OF(struct cxx_slot);
};

static void add_object(struct slot_vector *objects, const struct scope *method, struct term self)
{
    const struct type *owner = method ? scope_function_info(method)->owner : NULL;
    if (!owner || !term_is_frame(self) || self.is_indexed || self.offset < CXX_HEADER_SIZE)
        return;
    struct cxx_slot object = {type_unalias(owner), self.offset};
    vector_each (known, objects)
        if (known->type == object.type && known->offset == object.offset)
            return;
    vector_push(objects, object);
}

static void find_in(struct part *part, struct slot_vector *objects)
{
    struct flow *flow = &part->flow;
    for (uint32_t i = 0; i < flow->steps.count; i++) {
        const struct annotation *annotation = &part->annotations[i];
        if (annotation->inlined) {
            struct whereabouts self = part_locate_this(part, annotation->inlined, i);
            if (self.offset && makes_or_ends(annotation->inlined))
                self.value = (struct term){ORIGIN_FRAME, .offset = self.offset};
            add_object(objects, annotation->inlined, self.value);
        } else if (annotation->block && flow->steps.items[i].instruction.operation == OP_CALL) {
            const struct symbol *callee = flow_callee(flow, i);
            const struct scope *method =
                callee ? debuginfo_function_at(debuginfo_of_code(flow->code), callee->address)
                       : NULL;
            if (method && makes_or_ends(method))
                add_object(objects, method,
                           flow_machine_at(flow, i).state.registers[architecture.arguments[0]]);
        }
    }
}

// Whether an earlier variable, which is alive all the while that this one is, has the place.
static bool is_taken(const struct reading *reading, const struct candidate *candidate,
                     uint64_t offset)
{
    const struct scope_variable *variable = candidate->copies[0] ?: candidate->copies[1];
    vector_each (other, reading) {
        if (!other->lives_there || other->variable.declared.line > variable->declared.line ||
            offset - other->slots[0] >= size_of(other))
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
            object->offset >= body->type->base.size || is_taken(reading, candidate, object->offset))
            continue;
        uint32_t touch = part_first_touch(&body->ramp, *object, line);
        if (touch == NO_STEP && !is_argument)
            touch = part_first_touch(&body->resume, *object, line);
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

void objects_find(struct reading *reading)
{
    SCOPED(vector_deinit) struct slot_vector objects = {0};
    bool has_looked = false;
    vector_each (candidate, reading) {
        if (candidate->slot_count > 0 || !type_is_object(candidate->variable.slot.type))
            continue;
        if (!has_looked) {
            find_in(&reading->body.resume, &objects);
            find_in(&reading->body.ramp, &objects);
        }
        has_looked = true;
        find_lost_object(reading, candidate, &objects);
    }
}

static bool is_lost_argument(const struct reading *reading, const struct candidate *candidate)
{
    if (candidate->variable.role != VARIABLE_ARGUMENT || candidate->piece ||
        candidate->slot_count > 0)
        return false;
    for (size_t at = 0; candidate->first_piece && at < size_of(candidate) / WORD_SIZE; at++)
        if (reading->items[candidate->first_piece + at].slot_count == 0)
            return true;
    return !candidate->first_piece;
}

static bool is_claimed(const struct reading *reading, uint64_t offset)
{
    vector_each (candidate, reading)
        for (size_t i = 0;
             candidate->variable.role == VARIABLE_ARGUMENT && i < candidate->slot_count; i++)
            if (offset - candidate->slots[i] < size_of(candidate))
                return true;
    const struct cxx_type *type = reading->body.type;
    return offset < CXX_HEADER_SIZE || offset == type->index_offset ||
           lies_in(type->promise, offset);
}

void arguments_find_by_elimination(struct reading *reading)
{
    const struct part *ramp = &reading->body.ramp;
    const struct cxx_type *type = reading->body.type;
    struct candidate *lost = NULL;
    size_t count = 0;
    vector_each (candidate, reading) {
        if (is_lost_argument(reading, candidate)) {
            lost = candidate;
            count++;
        }
    }
    if (count != 1 || size_of(lost) > WORD_SIZE || type->points[0].kind != CXX_POINT_INITIAL)
        return;
    uint64_t offset = 0;
    for (uint32_t i = 0; i < ramp->flow.steps.count; i++) {
        const struct step *step = &ramp->flow.steps.items[i];
        uint64_t place = step->effect.place.offset;
        if (!ramp->annotations[i].block || !step_writes_frame(step) || place >= type->base.size ||
            is_claimed(reading, place))
            continue;
        if ((offset && place != offset) || step->instruction.target.size != size_of(lost))
            return;
        offset = place;
    }
    if (offset && !type_is_object(lost->variable.slot.type)) {
        lost->slots[lost->slot_count++] = offset;
        lost->is_passed_there = true;
    }
}
