#include "debuginfo/locations/operand.h"

#include <dwarf.h>

#include "base/cursor.h"

struct operand operand_with(struct operand type, uint64_t bits)
{
    type.bits = type.size < sizeof(bits) ? bits & ((UINT64_C(1) << type.size * 8) - 1) : bits;
    return type;
}

static int64_t as_signed(struct operand value)
{
    return sign_extend(value.bits, value.size * 8);
}

union float_bits {
    uint64_t bits;
    float narrow;
    double wide;
};

static double as_float(struct operand value)
{
    union float_bits pun = {value.bits};
    return value.size == sizeof(float) ? pun.narrow : pun.wide;
}

static struct operand with_float(struct operand type, double number)
{
    union float_bits pun = {0};
    if (type.size == sizeof(float))
        pun.narrow = (float)number;
    else
        pun.wide = number;
    return operand_with(type, pun.bits);
}

bool operand_convert(struct operand value, struct operand type, struct operand *out)
{
    bool is_signed = value.kind == OPERAND_SIGNED;
    if (value.kind != OPERAND_FLOAT && type.kind != OPERAND_FLOAT)
        *out = operand_with(type, is_signed ? (uint64_t)as_signed(value) : value.bits);
    else if (value.kind != OPERAND_FLOAT)
        *out = with_float(type, is_signed ? (double)as_signed(value) : (double)value.bits);
    else if (type.kind == OPERAND_FLOAT)
        *out = with_float(type, as_float(value));
    else if (as_float(value) > -0x1p63 && as_float(value) < 0x1p63)
        *out = operand_with(type, (int64_t)as_float(value));
    else
        return false;
    return true;
}

bool operand_unary(unsigned operation, struct operand value, struct operand *out)
{
    uint64_t sign = UINT64_C(1) << (value.size * 8 - 1);
    bool is_negative = value.kind != OPERAND_UNSIGNED && (value.bits & sign);
    if (operation == DW_OP_not)
        *out = operand_with(value, ~value.bits);
    else if (operation == DW_OP_abs && !is_negative)
        *out = value;
    else
        *out = operand_with(value, value.kind == OPERAND_FLOAT ? value.bits ^ sign : -value.bits);
    return operation != DW_OP_not || value.kind != OPERAND_FLOAT;
}

static bool compare(unsigned operation, struct operand left, struct operand right)
{
    bool less = left.bits<right.bits, greater = left.bits> right.bits;
    bool equal = left.bits == right.bits;
    if (left.kind == OPERAND_FLOAT) {
        less = as_float(left) < as_float(right);
        greater = as_float(left) > as_float(right);
        equal = as_float(left) == as_float(right);
    } else if (left.kind != OPERAND_UNSIGNED) {
        less = as_signed(left) < as_signed(right);
        greater = as_signed(left) > as_signed(right);
    }
    switch (operation) {
    case DW_OP_eq:
        return equal;
    case DW_OP_ge:
        return greater || equal;
    case DW_OP_gt:
        return greater;
    case DW_OP_le:
        return less || equal;
    case DW_OP_lt:
        return less;
    default:
        return !equal;
    }
}

static bool float_binary(unsigned operation, double left, double right, double *out)
{
    if (operation == DW_OP_plus || operation == DW_OP_minus)
        *out = operation == DW_OP_plus ? left + right : left - right;
    else if (operation == DW_OP_mul || operation == DW_OP_div)
        *out = operation == DW_OP_mul ? left * right : left / right;
    else
        return false;
    return true;
}

// An untyped value divides as signed, but gives its remainder as unsigned.
static uint64_t divide(unsigned operation, struct operand left, struct operand right)
{
    bool is_signed =
        operation == DW_OP_div ? left.kind != OPERAND_UNSIGNED : left.kind == OPERAND_SIGNED;
    __int128 a = is_signed ? (__int128)as_signed(left) : left.bits;
    __int128 b = is_signed ? (__int128)as_signed(right) : right.bits;
    return operation == DW_OP_div ? a / b : a % b;
}

static bool integer_binary(unsigned operation, struct operand left, struct operand right,
                           uint64_t *out)
{
    uint64_t a = left.bits, b = right.bits;
    switch (operation) {
    case DW_OP_and:
        *out = a & b;
        return true;
    case DW_OP_or:
        *out = a | b;
        return true;
    case DW_OP_xor:
        *out = a ^ b;
        return true;
    case DW_OP_plus:
        *out = a + b;
        return true;
    case DW_OP_minus:
        *out = a - b;
        return true;
    case DW_OP_mul:
        *out = a * b;
        return true;
    case DW_OP_shl:
        *out = b < 64 ? a << b : 0;
        return true;
    case DW_OP_shr:
        *out = b < 64 ? a >> b : 0;
        return true;
    case DW_OP_shra:
        *out = as_signed(left) >> min_u64(b, 63);
        return true;
    case DW_OP_div:
    case DW_OP_mod:
        *out = b != 0 ? divide(operation, left, right) : 0;
        return b != 0;
    default:
        return false;
    }
}

bool operand_binary(unsigned operation, struct operand left, struct operand right,
                    struct operand *out)
{
    if ((left.kind == OPERAND_FLOAT) != (right.kind == OPERAND_FLOAT))
        return false;
    if (operation >= DW_OP_eq && operation <= DW_OP_ne) {
        *out = (struct operand){compare(operation, left, right), sizeof(uint64_t)};
        return true;
    }
    double number;
    uint64_t bits;
    if (left.kind == OPERAND_FLOAT &&
        float_binary(operation, as_float(left), as_float(right), &number))
        *out = with_float(left, number);
    else if (left.kind != OPERAND_FLOAT && integer_binary(operation, left, right, &bits))
        *out = operand_with(left, bits);
    else
        return false;
    return true;
}
