// What the decoder's files share: fields of an instruction, and the making of its parts. The
// encodings are those of the A64 instruction set's index in Arm's reference manual.
#pragma once

#include "processor/aarch64/aarch64.h"

enum {
    INSTRUCTION_SIZE = 4,
    // Where the fields that name registers start.
    RD = 0,
    RN = 5,
    RA = 10,
    RM = 16,
};

struct decoding {
    uint32_t word;
    uint64_t address;
    struct instruction *parts;
    size_t count;
};

static inline uint32_t field(const struct decoding *decoding, unsigned first, unsigned width)
{
    return decoding->word >> first & ((UINT32_C(1) << width) - 1);
}

static inline bool bit(const struct decoding *decoding, unsigned number)
{
    return field(decoding, number, 1);
}

static inline int64_t signed_field(const struct decoding *decoding, unsigned first, unsigned width)
{
    return (int64_t)((uint64_t)field(decoding, first, width) << (64 - width)) >> (64 - width);
}

static inline bool matches(const struct decoding *decoding, uint32_t mask, uint32_t value)
{
    return (decoding->word & mask) == value;
}

static inline struct operand number_operand(uint64_t number, unsigned size)
{
    return (struct operand){OPERAND_NUMBER, size, NO_REGISTER, NO_REGISTER, .number = number};
}

static inline struct operand memory_operand(unsigned base, int64_t offset, unsigned size)
{
    return (struct operand){OPERAND_MEMORY, size, base, NO_REGISTER, 1, .number = offset};
}

// A field where 31 means the stack pointer.
static inline struct operand register_or_sp(const struct decoding *decoding, unsigned first,
                                            unsigned size)
{
    return (struct operand){OPERAND_REGISTER, size, field(decoding, first, 5), NO_REGISTER, 1};
}

// A field where 31 reads as zero, and drops what is written to it.
static inline struct operand register_or_zero(const struct decoding *decoding, unsigned first,
                                              unsigned size)
{
    return field(decoding, first, 5) == A64_SP ? number_operand(0, size)
                                               : register_or_sp(decoding, first, size);
}

static inline struct operand vector_operand(unsigned number, unsigned size)
{
    return (struct operand){OPERAND_OTHER, size, NO_REGISTER, NO_REGISTER,
                            .vector = 1 + number % 32};
}

static inline uint32_t operand_bit(struct operand operand)
{
    return operand.kind == OPERAND_REGISTER ? register_bit(operand.base) : 0;
}

// Appends a part, and notes what its operands read and write.
struct instruction *aarch64_add_part(struct decoding *decoding, enum operation operation,
                                     struct operand target, struct operand left,
                                     struct operand source);

void aarch64_decode_memory(struct decoding *decoding);
void aarch64_decode_vector(struct decoding *decoding);
void aarch64_decode_scalable(struct decoding *decoding);

#define NO_OPERAND ((struct operand){OPERAND_OTHER, 0, NO_REGISTER, NO_REGISTER})
