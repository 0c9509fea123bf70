// What does a machine instruction do? Each processor's decoder answers in these neutral terms.
// Registers have their DWARF numbers.
//
// An instruction that does several things is decoded into several parts, which share its address
// and length, and take effect in order. AArch64's `stp x29, x30, [sp, #-32]!` has three: two stores
// and the move of sp. One that calls, jumps or returns has only one part.
#pragma once

#include "processor/processor.h"

enum {
    GENERAL_REGISTERS = 32, // on any processor; architecture.general_count is this one's
    LONGEST_INSTRUCTION = 15,
    PART_LIMIT = 5,
};

// Those from OP_CALL on change where the processor goes; those from OP_RETURN on end a path.
enum operation {
    OP_OTHER, // known only by the registers and the memory that it reads and writes
    OP_NOTHING,
    OP_SYSTEM_CALL,
    OP_MOVE,        // target = source
    OP_MOVE_SIGNED, // the same, extending the sign
    OP_ADDRESS,     // target = the address of source
    OP_ADD,         // target = left + source, and so on
    OP_SUBTRACT,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_COMPARE,  // sets the flags by left - source
    OP_TEST,     // by left & source
    OP_TEST_BIT, // by bit number `source` of left, which IF_BELOW then tests
    OP_SELECT,   // target = condition ? source : left
    OP_SET,      // target = condition ? 1 : 0
    OP_PUSH,
    OP_POP,
    OP_CALL, // these three go to `source`
    OP_JUMP,
    OP_BRANCH,
    OP_RETURN,
    OP_TRAP,
};

// What an OP_OTHER does that has a vector register as its target or source.
enum vector_operation {
    VECTOR_OTHER,
    VECTOR_COPY,  // the low bytes of target = those of source, as many as the smaller has
    VECTOR_CLEAR, // target = 0
};

enum condition {
    IF_OTHER,
    IF_EQUAL,
    IF_BELOW,
    IF_BELOW_OR_EQUAL,
    IF_LESS,
    IF_LESS_OR_EQUAL,
    IF_NEGATIVE,
    // These two test `left` itself, and not the flags.
    IF_ZERO,
    IF_BIT_CLEAR, // the bit is `tested_bit`
};

enum operand_kind {
    OPERAND_OTHER,
    OPERAND_REGISTER, // base * scale + number; only a source has a scale but 1, or a number but 0
    OPERAND_NUMBER,   // an immediate, or where a jump goes
    OPERAND_MEMORY,   // at base + index * scale + number
};

struct operand {
    uint8_t kind, size;
    uint8_t base, index, scale;
    bool is_signed; // a narrow register's sign is extended
    uint8_t vector; // of OPERAND_OTHER: one more than the number of a vector register, or 0
    int64_t number;
};

struct instruction {
    uint64_t address;
    // One that takes a single operand has it in `source`. On a processor with two operands, `left`
    // is a copy of `target`.
    struct operand target, left, source;
    uint32_t clobbers; // a bit for each register that it writes
    uint32_t uses;     // for each whose value it takes, other than to reach memory
    uint8_t length, part, operation, vector_operation, condition, tested_bit;
    bool is_negated; // the condition
    bool reads_memory, writes_memory, sets_flags;
};

// Its operand in memory, or NULL.
static inline const struct operand *instruction_memory(const struct instruction *instruction)
{
    if (instruction->target.kind == OPERAND_MEMORY)
        return &instruction->target;
    return instruction->source.kind == OPERAND_MEMORY ? &instruction->source : NULL;
}

// Where a call, jump or branch leads, if the instruction itself says; else 0.
static inline uint64_t instruction_destination(const struct instruction *instruction)
{
    bool goes = instruction->operation >= OP_CALL && instruction->operation <= OP_BRANCH;
    return goes && instruction->source.kind == OPERAND_NUMBER ? instruction->source.number : 0;
}

static inline bool operand_is_register(const struct operand *operand, unsigned number)
{
    return operand->kind == OPERAND_REGISTER && operand->base == number;
}

// The address of an operand in memory that no register has a part in; else 0.
static inline uint64_t operand_fixed_address(const struct operand *operand)
{
    bool is_fixed = operand->kind == OPERAND_MEMORY && operand->base == NO_REGISTER &&
                    operand->index == NO_REGISTER;
    return is_fixed ? operand->number : 0;
}

static inline uint32_t register_bit(unsigned number)
{
    return number < GENERAL_REGISTERS ? UINT32_C(1) << number : 0;
}
