// Registers as glibc saves them on x86-64.
#pragma once

#include "base/registers.h"

// The start of a ucontext_t, as glibc and the kernel both lay it out.
struct saved_ucontext {
    uint64_t flags, link;
    uint64_t stack_start, stack_flags, stack_size;
    uint64_t general[23];
    uint64_t floating_point; // where that state is
};

// Where swapcontext() and getcontext() put the x87 environment.
enum {
    UCONTEXT_X87_OFFSET = 424
};

// Whether the kernel made it, for a signal handler.
bool ucontext_is_from_signal(const struct saved_ucontext *context);

// Only a signal saves the registers that a call may change.
struct registers ucontext_registers(const struct saved_ucontext *context, bool is_from_signal);

// The context that swapcontext() was asked to switch to when it saved this one.
uint64_t ucontext_switched_to(const struct saved_ucontext *context);

struct saved_jmp_buf {
    uint64_t words[8];
};

// glibc mangles three of the words with a guard, which lies this far after a thread pointer.
enum {
    POINTER_GUARD_OFFSET = 0x30
};

struct registers jmp_buf_registers(const struct saved_jmp_buf *buffer, uint64_t guard);
