// A machine instruction, reduced to what it takes to follow a frame pointer and an index.
// Registers have their DWARF numbers.
#pragma once

#include "base/macros.h"

enum {
    GENERAL_REGISTERS = 16,
    NO_REGISTER = 0xff,
    LONGEST_INSTRUCTION = 15,
};

enum operation {
    OP_OTHER, // known only by its clobbers and its use of memory
    OP_NOTHING,
    OP_MOVE,
    OP_MOVE_SIGNED,
    OP_ADDRESS,
    OP_ADD,
    OP_SUBTRACT,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_COMPARE,
    OP_TEST,
    OP_TEST_BIT,
    OP_SELECT, // a conditional move
    OP_SET,    // 1 or 0, by a condition
    OP_PUSH,
    OP_POP,
    OP_CALL,
    OP_JUMP,
    OP_BRANCH,
    OP_RETURN,
    OP_TRAP,
};

enum condition {
    IF_OTHER,
    IF_EQUAL,
    IF_BELOW,
    IF_BELOW_OR_EQUAL,
    IF_LESS,
    IF_LESS_OR_EQUAL,
    IF_NEGATIVE,
};

enum operand_kind {
    OPERAND_OTHER,
    OPERAND_REGISTER,
    OPERAND_NUMBER, // an immediate, or where a jump goes
    OPERAND_MEMORY,
};

struct operand {
    uint8_t kind, size;
    uint8_t base, index, scale; // a register operand is in `base`
    int64_t number;
};

struct instruction {
    uint64_t address;
    struct operand target, source; // one that takes a single operand has it in `source`
    uint16_t clobbers;             // a bit for each register that it writes
    uint8_t length, operation, condition;
    bool is_negated; // the condition
    bool reads_memory, writes_memory, sets_flags;
};

bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address,
                        struct instruction *out);

// Calls `visit` with each place in a run of code that may load an address, and that address.
// Far quicker than decoding, but some of the places are no instructions.
void instruction_find_addresses(const uint8_t *bytes, size_t size, uint64_t address,
                                void (*visit)(void *context, uint64_t place, uint64_t loaded),
                                void *context);

// The register in which a function returns a word.
extern const unsigned result_register;

// Its operand in memory, or NULL.
static inline const struct operand *instruction_memory(const struct instruction *instruction)
{
    if (instruction->target.kind == OPERAND_MEMORY)
        return &instruction->target;
    return instruction->source.kind == OPERAND_MEMORY ? &instruction->source : NULL;
}
