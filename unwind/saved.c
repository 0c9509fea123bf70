#include "unwind/saved.h"

#include "processor/x86_64/x86_64.h"

static const enum x86_64_register ucontext_order[] = {
    X86_R8,  X86_R9,  X86_R10, X86_R11, X86_R12, X86_R13, X86_R14, X86_R15, X86_RDI,
    X86_RSI, X86_RBP, X86_RBX, X86_RDX, X86_RAX, X86_RCX, X86_RSP, X86_RIP,
};

bool ucontext_is_from_signal(const struct saved_ucontext *context)
{
    // The kernel alone stores the segment selectors: those of 64-bit user code and its stack.
    const size_t selectors = 18;
    return context->general[selectors] == UINT64_C(0x002b000000000033);
}

struct registers ucontext_registers(const struct saved_ucontext *context, bool is_from_signal)
{
    struct registers registers = {0};
    for (size_t i = 0; i < COUNT_OF(ucontext_order); i++)
        registers_set(&registers, ucontext_order[i], context->general[i]);
    if (!is_from_signal)
        registers.known = architecture.callee_saved | 1 << X86_RSP | 1 << X86_RIP;
    return registers;
}

uint64_t ucontext_switched_to(const struct saved_ucontext *context)
{
    return ucontext_registers(context, true).values[X86_RSI];
}

struct registers jmp_buf_registers(const struct saved_jmp_buf *buffer, uint64_t guard)
{
    static const enum x86_64_register order[] = {X86_RBX, X86_RBP, X86_R12, X86_R13,
                                                 X86_R14, X86_R15, X86_RSP, X86_RIP};
    const unsigned rotation = 17;
    struct registers registers = {0};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        uint64_t word = buffer->words[i];
        if (order[i] == X86_RBP || order[i] == X86_RSP || order[i] == X86_RIP)
            word = (word >> rotation | word << (64 - rotation)) ^ guard;
        registers_set(&registers, order[i], word);
    }
    return registers;
}

struct registers fcontext_registers(const struct saved_fcontext *saved, uint64_t address)
{
    static const enum x86_64_register order[] = {X86_R12, X86_R13, X86_R14, X86_R15,
                                                 X86_RBX, X86_RBP, X86_RIP};
    struct registers registers = {0};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        registers_set(&registers, order[i], saved->words[i]);
    registers_set(&registers, X86_RSP, address + sizeof(*saved));
    return registers;
}
