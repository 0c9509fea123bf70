// The typed values on the stack of a DWARF expression, and their arithmetic.
#pragma once

#include "base/macros.h"

struct operand {
    uint64_t bits;
    uint8_t size; // 1 to 8
    enum {
        OPERAND_GENERIC,
        OPERAND_SIGNED,
        OPERAND_UNSIGNED,
        OPERAND_FLOAT,
    } kind;
};

// The same type, with other bits.
struct operand operand_with(struct operand type, uint64_t bits);

// Each is false if the operation is not defined on those values.
bool operand_convert(struct operand value, struct operand type, struct operand *out);
bool operand_unary(unsigned operation, struct operand value, struct operand *out);
bool operand_binary(unsigned operation, struct operand left, struct operand right,
                    struct operand *out);
