// The stack machine of DWARF expressions. What cannot be known for certain is never guessed.
#pragma once

#include "debuginfo/locations/operand.h"
#include "debuginfo/scopes/scope_node.h"

struct evaluation {
    struct unit *unit;            // where the expression is written
    const struct scope *function; // not inlined
    const struct activation *activation;
    struct arena *arena;
    unsigned depth;  // of expressions within expressions
    unsigned *steps; // taken so far, by all of those
};

// What an expression says of one piece of an object, or of all of it.
struct piece {
    enum piece_kind {
        PIECE_MISSING,
        PIECE_UNREADABLE,
        PIECE_MEMORY,
        PIECE_REGISTER,
        PIECE_VALUE,
        PIECE_BYTES,
        PIECE_POINTER, // to an object that has no address
    } kind;
    uint64_t number; // the address, the register, the value, or the pointer's offset
    struct cursor bytes;
    struct entry pointee;
    bool is_whole;
    uint64_t bit_size, bit_offset; // unless it is whole
};

// Runs from `*position` to the end of the next piece, and moves past it.
struct piece machine_run(const struct evaluation *evaluation, struct cursor expression,
                         size_t *position);

// The number that an expression computes, or that the register which it names holds.
bool machine_value(const struct evaluation *evaluation, struct cursor expression, uint64_t *out);

// The expression that applies at an address, from a block or a location list.
bool attribute_expression(const struct attribute *attribute, uint64_t pc, struct cursor *out);

bool evaluation_read(const struct evaluation *evaluation, uint64_t address, void *out, size_t size);

// A register's bytes; none if they are not known.
struct cursor register_bytes(const struct registers *registers, uint64_t number);
