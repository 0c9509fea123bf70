// A coroutine's variables, while it is worked out where each lies and when it is alive.
//
// GCC gives every variable a place of its own in the frame. Clang does that only for one whose
// address is taken. Any other is a mere value, which it may keep in a spill slot, or split into
// pieces, or know to be a constant, or drop. The stages, in order:
//
//   declared.c   which variables there are, and which are in scope at a point
//   uses.c       what the code does with each part of the frame
//   places.c     which variables have a place of their own, by DWARF
//   objects.c    the same by the code, where DWARF has lost them
//   moves.c      for the rest: how the code and DWARF move values about
//   equalities.c and so which slot holds the value of each at each point
//   verdicts.c   what is shown at each point, and how surely
#pragma once

#include "model/cxx/variables/uses.h"

enum {
    PART_COUNT_OF_BODY = 2 // the resume function, then the ramp
};

struct candidate {
    struct cxx_variable variable; // with an offset only if it has a place of its own
    const struct scope_variable *entries[PART_COUNT_OF_BODY]; // either may be NULL
    struct formula_vector formulas[PART_COUNT_OF_BODY];
    struct source_name source; // all 0 if the source is not to be had
    uint64_t size;
    bool is_fixed;                   // by its type or by the source, it never changes
    size_t first_piece, piece_count; // among the reading's pieces
};

// At most a word of a variable that has no place of its own.
struct piece_of_variable {
    struct candidate *candidate;
    uint32_t offset, size;
};

struct reading {
    struct body body;
    VECTOR_OF(struct candidate);
    struct frame_uses uses;
    struct {
        VECTOR_OF(struct piece_of_variable);
    } pieces;
    struct source_words *words; // NULL if the source is not to be had
};

void declared_collect(struct reading *reading);

enum presence {
    ABSENT,
    PERHAPS_PRESENT, // it is in scope, but the await may be in its own initialiser
    PRESENT,
};

enum presence declared_at(const struct candidate *candidate, const struct cxx_point *point);

// Whether one of the variables is in scope all the while that the other is.
bool declared_together(const struct candidate *a, const struct candidate *b);

// Whether a block is the variable's own, or one inside it.
bool declared_around(const struct candidate *candidate, const struct scope *block);

void places_find(struct reading *reading);

// Whether the variable could have a place at an offset, as far as all else in the frame goes.
bool place_is_free(const struct reading *reading, const struct candidate *candidate,
                   uint64_t offset);

void objects_find(struct reading *reading);

static inline void settle(struct candidate *candidate, uint64_t offset, const struct reason *reason)
{
    candidate->variable.slot.offset = offset;
    candidate->variable.reason = reason;
}

static inline struct part *part_of(struct reading *reading, size_t number)
{
    return number == 0 ? &reading->body.resume : &reading->body.ramp;
}

// Whether a use hands out an address in a statement where the source may change the variable.
static inline bool hands_out_at_change(const struct frame_use *use,
                                       const struct candidate *candidate)
{
    vector_each (change, &candidate->source.changes)
        if (use->kind >= USE_ADDRESS && source_change_has_line(change, use->position.line))
            return true;
    return false;
}

static inline bool is_argument(const struct candidate *candidate)
{
    return candidate->variable.role == VARIABLE_ARGUMENT;
}
