// Which slot of the frame holds a variable's value at a suspend point? DWARF names only registers,
// and only for a while. So this follows all moves, through the ramp, the resume function and the
// suspensions between them, and keeps track of which holders are sure to be equal on every path.
#pragma once

#include "model/cxx/variables/moves.h"

enum doubt {
    DOUBT_ENDED = 1 << 0,   // DWARF has stopped describing the variable, for no reason that shows
    DOUBT_SUSPECT = 1 << 1, // DWARF may have named the wrong register
    DOUBT_EXPOSED = 1 << 2, // other code has run, and may have written to the slot
};

struct piece_value {
    struct cxx_piece piece;
    bool is_known;
    bool is_exposed; // the slot is part of an object that other code may change
    uint8_t doubts;
    bool is_guessed; // only the order of the slots says which is whose
};

struct equalities {
    struct piece_value *values; // by ordinal and then by piece, in the body's arena
    bool *is_behind_catch;      // by ordinal: only an exception leads there
};

struct equalities equalities_find(struct reading *reading, const struct moves *moves);

// The values of a candidate's pieces at one suspend point.
static inline struct piece_value *equalities_of(const struct equalities *equalities,
                                                const struct reading *reading,
                                                const struct candidate *candidate, size_t ordinal)
{
    return &equalities->values[ordinal * reading->pieces.count + candidate->first_piece];
}

// Places the arguments that the values alone do not account for.
void arguments_find(struct reading *reading, struct equalities *equalities);
