// The values that flow through an expression, and the steps from an object to its parts.
// Private to this folder.
#pragma once

#include "value/expression_tree.h"

enum operand_kind {
    OPERAND_ABSENT,
    OPERAND_UNKNOWN,
    OPERAND_OBJECT,
    OPERAND_NUMBER,
    OPERAND_TRUTH,   // a number that is 0 or 1
    OPERAND_LITERAL, // a string or nullptr, which its node has
};

struct operand {
    enum operand_kind kind;
    union {
        struct object object;
        struct number number;
        const char *why_unknown;
    };
};

struct evaluator {
    struct expression *expression;
    const struct evaluation *evaluation;
    const struct value_context *context;
    bool is_inferred;
};

static inline struct operand operand_unknown(const char *why)
{
    return (struct operand){OPERAND_UNKNOWN, .why_unknown = why};
}

static inline struct operand operand_integer(__int128 integer)
{
    return (struct operand){OPERAND_NUMBER, .number.integer = integer};
}

static inline struct operand truth(bool is_true)
{
    return (struct operand){OPERAND_TRUTH, .number.integer = is_true};
}

static inline bool has_value(struct operand operand)
{
    return operand.kind != OPERAND_ABSENT && operand.kind != OPERAND_UNKNOWN;
}

static inline long double real_of(struct number number)
{
    return number.is_float ? number.real : (long double)number.integer;
}

// Notes why a node makes no sense in this frame, and gives an absent operand.
struct operand node_mistake(struct evaluator *evaluator, struct node *node, const char *format, ...)
    PRINTF_LIKE(3, 4);

// A short name of a type, for a message. It lasts as long as the expression.
const char *name_of_type(struct evaluator *evaluator, const struct type *type);

// The content behind any wrappers and references and, if asked, smart pointers. It keeps the
// outermost `variant`.
struct content plain_content(const struct value_context *context, struct object object,
                             bool through_owners);

struct operand member_of(struct evaluator *evaluator, struct node *node, struct object object);
struct operand element_of(struct evaluator *evaluator, struct node *node, struct object object,
                          struct operand index);
struct operand size_of(struct evaluator *evaluator, struct node *node, struct object object);
struct operand pointee_of(struct evaluator *evaluator, struct node *node, struct object object);

// Gives a truth, unless the two cannot be compared. `node` has both of them as operands, or else
// is an index, and compares a map's key with its right side.
struct operand compare_operands(struct evaluator *evaluator, struct node *node, struct operand left,
                                struct operand right);

// Gives a number, unless it is none.
struct operand number_of(struct evaluator *evaluator, struct node *node, struct operand operand);

// Zero, a null pointer and an empty optional are false.
struct operand truth_of(struct evaluator *evaluator, struct operand operand);

// The enumerator that a word names, in the type of `flags`.
struct operand flag_of(struct evaluator *evaluator, struct node *node, struct object flags);
