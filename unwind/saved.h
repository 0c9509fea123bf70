// Registers as glibc and Boost.Context save them.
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

// glibc mangles three of the words with a guard, which lies this far after a thread pointer.
enum {
    POINTER_GUARD_OFFSET = 0x30
};

// With a guard of 0, the words are taken to be plain.
struct registers jmp_buf_registers(const struct saved_jmp_buf *buffer, uint64_t guard);

// The end of the record that Boost.Context pushes when it switches.
struct saved_fcontext {
    uint64_t words[7];
};

// A record begins with the SSE and x87 control words, whose reserved bits are fixed.
static inline bool may_start_fcontext(uint64_t word)
{
    return (word & UINT64_C(0xe0c0ffff0000)) == UINT64_C(0x004000000000) && (uint16_t)word != 0;
}

// Since Boost 1.81 there is one more word before the registers. The alignment of calls tells.
static inline uint64_t fcontext_registers_address(uint64_t record)
{
    return record + (record % 16 == 0 ? WORD_SIZE : 2 * WORD_SIZE);
}

struct registers fcontext_registers(const struct saved_fcontext *saved, uint64_t address);
