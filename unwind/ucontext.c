#include "unwind/ucontext.h"

// AArch64's swapcontext() resumes in itself, where it only returns to an address in a register.
static uint64_t skip_return(const struct code_host *code, const struct registers *saved)
{
    uint64_t pc = registers_pc(saved), at = pc;
    struct instruction move, next;
    if (code_instruction_at(code, at, &move) && move.operation == OP_NOTHING)
        at += move.length;
    bool only_returns = code_instruction_at(code, at, &move) && move.operation == OP_MOVE &&
                        operand_is_register(&move.target, architecture.link_register) &&
                        move.source.kind == OPERAND_REGISTER &&
                        code_instruction_at(code, at + move.length, &next) &&
                        next.operation == OP_RETURN;
    return only_returns ? saved->values[move.source.base] : pc;
}

struct registers ucontext_caller(const struct code_host *code, const struct saved_ucontext *context)
{
    struct registers registers = registers_from_slots(architecture.ucontext.slots, context);
    unsigned link = architecture.link_register;
    registers.known =
        architecture.callee_saved | UINT64_C(1) << architecture.sp | UINT64_C(1) << architecture.pc;
    if (link != NO_REGISTER && registers.values[link] != registers_pc(&registers))
        registers.known |= register_bit(link); // where a function that has not started will return
    else if (link != NO_REGISTER)
        registers_set(&registers, architecture.pc, skip_return(code, &registers));
    return registers;
}
