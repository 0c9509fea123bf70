// Registers as the C library saves them.
#pragma once

#include "processor/registers.h"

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
    uint64_t words[14]; // enough for any processor
};

// With a guard of 0, the words are taken to be plain.
struct registers jmp_buf_registers(const struct saved_jmp_buf *buffer, uint64_t guard);
