#include "code/callee.h"

#include <string.h>

#include "base/text.h"
#include "code/calls.h"

// One or neither is known.
struct callee {
    const struct symbol *symbol;
    uint64_t slot; // a word that holds its address
};

static const struct symbol *symbol_starting_at(const struct flow *flow, uint64_t address)
{
    const struct symbol *symbol = flow->code->symbol_at(flow->code->context, address);
    return symbol && symbol->address == address ? symbol : NULL;
}

// The word that a step takes its destination from, if that is at a known address; else 0.
static uint64_t slot_of_step(const struct flow *flow, const struct step *step)
{
    uint32_t number;
    if (step->instruction.source.kind == OPERAND_MEMORY)
        return operand_fixed_address(&step->instruction.source);
    if (!term_step(step->effect.stored, &number) || step->effect.stored.offset != 0)
        return 0;
    const struct step *load = &flow->steps.items[number];
    bool is_load = load->instruction.operation == OP_MOVE && load->instruction.reads_memory;
    uint64_t slot = is_load && term_is_constant(load->effect.place) ? load->effect.place.offset : 0;
    // Any other word may have changed since it was loaded.
    return slot && flow->code->import_at(flow->code->context, slot) ? slot : 0;
}

static struct callee find_callee(const struct flow *flow, uint32_t number)
{
    const struct step *step = &flow->steps.items[number];
    const struct operand *source = &step->instruction.source;
    uint64_t address = source->number;
    if (source->kind == OPERAND_REGISTER && step->effect.stored.origin == ORIGIN_CONSTANT)
        address = step->effect.stored.offset;
    else if (source->kind != OPERAND_NUMBER)
        return (struct callee){.slot = slot_of_step(flow, step)};
    const struct symbol *symbol = symbol_starting_at(flow, address);
    return (struct callee){symbol, symbol ? 0 : stub_at(flow->code, address).slot};
}

const struct symbol *flow_callee(const struct flow *flow, uint32_t step)
{
    struct callee callee = find_callee(flow, step);
    uint64_t address;
    if (callee.slot && code_word(flow->code, callee.slot, &address))
        return symbol_starting_at(flow, address);
    return callee.symbol;
}

const char *flow_callee_name(const struct flow *flow, uint32_t step)
{
    struct callee callee = find_callee(flow, step);
    if (callee.slot)
        return flow->code->import_at(flow->code->context, callee.slot);
    return callee.symbol ? callee.symbol->name : NULL;
}

bool flow_call_never_returns(const struct flow *flow, uint32_t step)
{
    return function_never_returns(flow_callee_name(flow, step));
}
