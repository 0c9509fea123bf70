// Registers as the C library saves them.
#pragma once

#include "code/host.h"
#include "processor/registers.h"

// Whether the kernel made it, for a signal handler.
bool ucontext_is_from_signal(const struct saved_ucontext *context);

// All that it has room for. Only a signal saves those that a call may change.
struct registers ucontext_registers(const struct saved_ucontext *context);

// Where one that glibc has saved, or makecontext() has made up, goes on. Only the registers that a
// call preserves are known.
struct registers ucontext_caller(const struct code_host *code,
                                 const struct saved_ucontext *context);

struct saved_jmp_buf {
    uint64_t words[14]; // enough for any processor
};

// With a guard of 0, the words are taken to be plain.
struct registers jmp_buf_registers(const struct saved_jmp_buf *buffer, uint64_t guard);
