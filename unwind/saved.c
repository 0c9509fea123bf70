#include "unwind/saved.h"

bool ucontext_is_from_signal(const struct saved_ucontext *context)
{
    return architecture.ucontext.is_from_signal(context);
}

struct registers ucontext_registers(const struct saved_ucontext *context)
{
    return registers_from_slots(architecture.ucontext.slots, context);
}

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
    struct registers registers = ucontext_registers(context);
    unsigned link = architecture.link_register;
    registers.known =
        architecture.callee_saved | UINT64_C(1) << architecture.sp | UINT64_C(1) << architecture.pc;
    if (link != NO_REGISTER && registers.values[link] != registers_pc(&registers))
        registers.known |= register_bit(link); // where a function that has not started will return
    else if (link != NO_REGISTER)
        registers_set(&registers, architecture.pc, skip_return(code, &registers));
    return registers;
}

struct registers jmp_buf_registers(const struct saved_jmp_buf *buffer, uint64_t guard)
{
    struct registers registers = registers_from_slots(architecture.jmp_buf.slots, buffer);
    unsigned rotation = architecture.jmp_buf.rotation;
    for (uint64_t left = guard ? architecture.jmp_buf.mangled : 0; left; left &= left - 1) {
        uint64_t *word = &registers.values[__builtin_ctzll(left)];
        *word = (*word >> rotation | *word << (-rotation & 63)) ^ guard;
    }
    return registers;
}
