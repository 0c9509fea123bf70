#include "unwind/saved.h"

#include "processor/x86_64/x86_64.h"

bool ucontext_is_from_signal(const struct saved_ucontext *context)
{
    return architecture.ucontext.is_from_signal(context);
}

struct registers ucontext_registers(const struct saved_ucontext *context, bool is_from_signal)
{
    struct registers registers = registers_from_slots(architecture.ucontext.slots, context);
    if (!is_from_signal)
        registers.known = architecture.callee_saved | UINT64_C(1) << architecture.sp |
                          UINT64_C(1) << architecture.pc;
    return registers;
}

uint64_t ucontext_switched_to(const struct saved_ucontext *context)
{
    return ucontext_registers(context, true).values[architecture.arguments[1]];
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
