// Where in the frame does a formula of DWARF lead, given what the code has in each register?
#include "model/cxx/body/body.h"

static struct term base_of(const struct formula *formula, const struct flow *flow,
                           const struct machine *machine)
{
    unsigned number = formula->register_number;
    bool is_general = number < architecture.general_count;
    switch (formula->base) {
    case FROM_ZERO:
        return term_constant(0);
    case FROM_CALL_FRAME: // above the return address, if a call pushes that
        return (struct term){ORIGIN_STACK,
                             .offset = architecture.link_register == NO_REGISTER ? WORD_SIZE : 0};
    case FROM_ENTRY_VALUE:
        return is_general ? machine_entry(flow->start.frame_register, flow->start.frame_offset)
                                .registers[number]
                          : (struct term){0};
    default:
        return is_general ? machine->state.registers[number] : (struct term){0};
    }
}

struct term formula_resolve(struct formula *formula, const struct flow *flow,
                            const struct machine *machine)
{
    struct term base = formula->is_too_complex ? (struct term){0} : base_of(formula, flow, machine);
    base.is_stale = false; // DWARF vouches for the register
    while (formula->load_count > 0 && base.origin == ORIGIN_STACK) {
        struct term held = machine_slot(machine, term_plus(base, formula->loads[0]).offset);
        if (!term_is_frame(held))
            break;
        base = held;
        memmove(formula->loads, formula->loads + 1,
                --formula->load_count * sizeof(*formula->loads));
    }
    return base;
}

struct whereabouts part_locate_this(struct part *part, const struct scope *method, uint32_t step)
{
    const struct scope_variable *const *variables;
    SCOPED(vector_deinit) struct formula_vector formulas = {0};
    if (scope_variables(method, &variables) > 0 && same_string(variables[0]->name, "this"))
        variable_formulas(variables[0], &formulas);
    vector_each (formula, &formulas) {
        if (!range_holds(formula->code, part->flow.steps.items[step].instruction.address))
            continue;
        struct machine machine = flow_machine_at(&part->flow, step);
        struct term base = formula_resolve(formula, &part->flow, &machine);
        if (formula->load_count + formula->is_address == 0)
            return (struct whereabouts){.value = term_plus(base, formula->addend)};
        if (formula->load_count + formula->is_address > 1 || base.is_indexed ||
            (formula->load_count && formula->addend))
            break;
        struct term address =
            term_plus(base, formula->is_address ? formula->addend : formula->loads[0]);
        if (term_is_frame(address) && address.offset > 0)
            return (struct whereabouts){address.offset};
        if (address.origin == ORIGIN_STACK)
            return (struct whereabouts){.value = machine_slot(&machine, address.offset)};
    }
    return (struct whereabouts){0};
}

uint32_t part_first_touch(struct part *part, struct cxx_slot object, int line)
{
    uint64_t size = type_size(object.type);
    for (uint32_t i = 0; i < part->flow.steps.count; i++) {
        const struct step *step = &part->flow.steps.items[i];
        if ((line && part->annotations[i].place.line != line) ||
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
