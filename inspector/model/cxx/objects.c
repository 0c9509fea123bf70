#include "model/cxx/objects.h"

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

// Only a constructor or a destructor is sure to take `this` first: others may return an object.
static bool makes_or_ends(const struct scope *method)
{
    const struct function_info *info = scope_function_info(method);
    return info->owner && info->name && info->owner->name &&
           (info->name[0] == '~' || starts_with(info->owner->name, info->name));
}

static void find_in(struct part *part, struct slot_vector *objects)
{
    struct flow *flow = &part->flow;
    for (uint32_t i = 0; i < flow->steps.count; i++) {
        const struct note *note = &part->notes[i];
        if (note->inlined) {
            add_object(objects, note->inlined, part_locate_this(part, note->inlined, i));
        } else if (note->block && flow->steps.items[i].instruction.operation == OP_CALL) {
            const struct symbol *callee = flow_callee(flow, i);
            const struct scope *method =
                callee ? debuginfo_function_at(flow->context->debuginfo, callee->address) : NULL;
            if (method && makes_or_ends(method))
                add_object(objects, method,
                           flow_machine_at(flow, i).state.registers[architecture.arguments[0]]);
        }
    }
}

void objects_find(struct body *body, struct slot_vector *out)
{
    find_in(&body->resume, out);
    find_in(&body->ramp, out);
}

uint32_t object_first_touch(struct part *part, struct cxx_slot object, int line)
{
    uint64_t size = type_size(object.type);
    for (uint32_t i = 0; i < part->flow.steps.count; i++) {
        const struct step *step = &part->flow.steps.items[i];
        if ((line && part->notes[i].place.line != line) ||
            flow_block_of(&part->flow, i)->is_unreached)
            continue;
        struct term place = step_writes_frame(step) ? step->effect.place : (struct term){0};
        if (step->instruction.operation == OP_CALL)
            place = flow_machine_at(&part->flow, i).state.registers[architecture.arguments[0]];
        if (term_is_frame(place) && !place.is_stale && place.offset - object.offset < size)
            return i;
    }
    return NO_STEP;
}
