#include "code/callee.h"

// One or neither is known.
struct callee {
    const struct symbol *symbol;
    uint64_t slot; // a word that holds its address
};

static const struct symbol *symbol_starting_at(const struct flow *flow, uint64_t address)
{
    const struct symbol *symbol = debuginfo_symbol_at(flow->context->debuginfo, address);
    return symbol && symbol->address == address ? symbol : NULL;
}

static uint64_t fixed_word(const struct operand *operand)
{
    bool is_fixed = operand->kind == OPERAND_MEMORY && operand->base == NO_REGISTER &&
                    operand->index == NO_REGISTER;
    return is_fixed ? operand->number : 0;
}

// The word that an entry of the PLT jumps through; 0 if the code is something else.
static uint64_t slot_of_stub(struct target *target, uint64_t address)
{
    uint8_t stub[LONGEST_INSTRUCTION + 1];
    struct instruction instruction;
    size_t at = 0;
    if (!target_read(target, address, stub, sizeof(stub)))
        return 0;
    do {
        if (!instruction_decode(stub + at, sizeof(stub) - at, address + at, &instruction))
            return 0;
        at += instruction.length;
    } while (instruction.operation == OP_NOTHING);
    return instruction.operation == OP_JUMP ? fixed_word(&instruction.source) : 0;
}

static struct callee find_callee(const struct flow *flow, uint32_t number)
{
    const struct step *step = &flow->steps.items[number];
    const struct operand *source = &step->instruction.source;
    uint64_t address = source->number;
    if (source->kind == OPERAND_REGISTER && step->effect.stored.origin == ORIGIN_CONSTANT)
        address = step->effect.stored.offset;
    else if (source->kind != OPERAND_NUMBER)
        return (struct callee){.slot = fixed_word(source)};
    const struct symbol *symbol = symbol_starting_at(flow, address);
    return (struct callee){symbol, symbol ? 0 : slot_of_stub(flow->context->target, address)};
}

const struct symbol *flow_callee(const struct flow *flow, uint32_t step)
{
    struct callee callee = find_callee(flow, step);
    uint64_t address;
    if (callee.slot && target_read_word(flow->context->target, callee.slot, &address))
        return symbol_starting_at(flow, address);
    return callee.symbol;
}

const char *flow_callee_name(const struct flow *flow, uint32_t step)
{
    struct callee callee = find_callee(flow, step);
    if (callee.slot)
        return debuginfo_import_at(flow->context->debuginfo, callee.slot);
    return callee.symbol ? callee.symbol->name : NULL;
}

bool flow_call_never_returns(const struct flow *flow, uint32_t step)
{
    static const char *const names[] = {
        "abort",           "exit",        "__assert_fail", "__stack_chk_fail",
        "_Unwind_Resume",  "__cxa_throw", "__cxa_rethrow", "__clang_call_terminate",
        "_ZSt9terminatev",
    };
    const char *name = flow_callee_name(flow, step);
    if (!name)
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    if (starts_with(name, "_ZSt") || starts_with(name, "_ZNSt"))
        return strstr(name, "__throw_") || strstr(name, "__glibcxx_assert_fail");
    return starts_with(name, "__asan_report_") && !ends_with(name, "_noabort");
}
