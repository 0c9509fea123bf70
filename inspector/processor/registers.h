// A thread's or a frame's registers.
#pragma once

#include <string.h>

#include "processor/processor.h"

// Indexed by DWARF register number.
struct registers {
    uint64_t values[REGISTER_LIMIT];
    uint64_t known; // one bit for each value
    // Borrowed from the thread; NULL where unknown, as in any frame that has made a call.
    const uint8_t (*vectors)[VECTOR_REGISTER_SIZE];
};

static inline bool registers_get(const struct registers *registers, uint64_t number, uint64_t *out)
{
    if (number >= REGISTER_LIMIT || !(registers->known >> number & 1))
        return false;
    *out = registers->values[number];
    return true;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}

static inline uint64_t registers_pc(const struct registers *registers)
{
    return registers->values[architecture.pc];
}

static inline uint64_t registers_sp(const struct registers *registers)
{
    return registers->values[architecture.sp];
}

// The registers that a record holds.
static inline struct registers registers_from_slots(const register_slots slots, const void *record)
{
    struct registers registers = {0};
    for (unsigned number = 0; number < architecture.register_count; number++) {
        uint64_t value;
        if (slots[number] == 0)
            continue;
        memcpy(&value, (const char *)record + (slots[number] - 1) * sizeof(value), sizeof(value));
        registers_set(&registers, number, value);
    }
    return registers;
}

// The start of a ucontext_t, as glibc and the kernel both lay it out.
struct saved_ucontext {
    uint64_t flags, link;
    uint64_t stack_start, stack_flags, stack_size;
    uint64_t rest[54]; // enough for any processor's general registers
};
