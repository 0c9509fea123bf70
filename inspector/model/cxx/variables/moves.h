// How do values move between registers, memory and variables? Each instruction, and each change in
// what DWARF says of a variable, becomes a few plain moves between numbered holders.
#pragma once

#include "model/cxx/variables/candidates.h"

enum move_kind {
    MOVE_COPY,     // the low `size` bytes of `from`, plus `addend`
    MOVE_CONSTANT, // `addend`
    MOVE_ADDRESS,  // the frame's address plus `addend`
    MOVE_STACK,    // the stack pointer on entry plus `addend`
    MOVE_UNKNOWN,
    MOVE_DOUBT,    // DWARF stops describing the variable `to`, which may mean that it has changed
    MOVE_CALL,     // a callee may change registers
    MOVE_STRAY,    // and any memory but the frame and the stack
    MOVE_HAND_OUT, // and the object at the offset `addend` in the frame
};

struct move {
    uint8_t kind, size;
    uint8_t width;   // the bytes of `to` that it sets, by extending `size` of them
    bool is_signed;  // that extension
    bool is_suspect; // DWARF may be wrong to give this value to the variable `to`
    bool is_store;   // so it spoils the cells that overlap `to`
    uint32_t to, from;
    int64_t addend;
};

struct move_vector {
    VECTOR_OF(struct move);
};

// Up to a word of memory. Its origin is that of a term, or else one of these.
struct cell {
    uint64_t origin;
    int64_t offset;
};

#define CELL_IN_RAMP (UINT64_C(1) << 32)     // a flag, as each function numbers its own terms
#define CELL_BEHIND_SLOT (UINT64_C(1) << 33) // plus an offset: what the pointer there points to

// Holders are numbered: the general registers, the two halves of each vector register, the
// reading's pieces of variables, and then the cells.
struct moves {
    uint32_t first_piece, first_cell;
    struct {
        VECTOR_OF(struct cell);
    } cells;
    struct map cell_numbers;
    struct move_vector *of_blocks[PART_COUNT_OF_BODY];
    // For each site, from the start of its last block of its own to the suspension.
    struct move_vector *of_sites;
    // By piece and line: DWARF gives the piece a new value just after code of that line.
    struct map changes;
};

// Fills in the reading's pieces too.
void moves_read(struct reading *reading, struct moves *out);
void moves_deinit(struct moves *moves, const struct reading *reading);

// For the two files that make moves.

uint32_t moves_cell(struct moves *moves, const struct reading *reading, const struct part *part,
                    struct term place);

// The move that gives a term, if that is the same whenever the code runs; else MOVE_UNKNOWN.
struct move moves_fixed(struct term term);

// The holder of half of a register, by its DWARF number; or UINT32_MAX.
uint32_t moves_register(unsigned number, unsigned half);

// What DWARF says of the pieces of variables in one part, each to go before a step.
struct statement {
    uint64_t step;
    size_t order;
    struct move move;
};

struct statement_vector {
    VECTOR_OF(struct statement);
};

void statements_split_variables(struct reading *reading);
void statements_read(struct reading *reading, size_t part, struct moves *moves,
                     struct statement_vector *out);

static inline uint64_t change_key(size_t piece, int line)
{
    return (uint64_t)piece << 32 | (uint32_t)line;
}
