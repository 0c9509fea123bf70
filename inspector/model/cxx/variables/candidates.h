// A coroutine's variables, while it is worked out where each lies and when it is alive.
#pragma once

#include "model/cxx/variables/occupancy.h"

enum {
    PIECE_LIMIT = 4 // words of an object
};

struct candidate {
    struct cxx_variable variable;
    const struct scope_variable *copies[2]; // in the resume function and in the ramp
    uint64_t slots[SLOT_LIMIT];
    size_t number, slot_count, first_part;
    size_t piece; // one more than the word of a variable that this stands for, or 0 for all of it
    size_t first_piece;   // the candidate that stands for its first word, or 0
    bool lives_there;     // its one slot is the variable itself, not a copy of one of its values
    bool is_passed_there; // it is an argument, and its one slot is filled before the body runs
    bool has_other_value; // one that is in no slot
    int stale_from;       // the line from which the place that it lives in may lack a change
};

// From this step on, DWARF gives a variable the value of one of its slots, or of none.
struct assignment {
    const struct part *part;
    uint32_t step;
    size_t candidate, slot;
};

struct reading {
    struct body body;
    VECTOR_OF(struct candidate);
    struct {
        VECTOR_OF(struct assignment);
    } assignments;
    struct source_assignment_vector written;  // as the source has them, for Clang
    struct map store_counts, addresses_taken; // by offset
    bool has_blind_store; // to a place that depends on the path, and so is not counted
    struct occupancy occupancy;
};

// Fills in each candidate's slots from its locations in DWARF.
void slots_find(struct reading *reading);

// Then finds the objects that DWARF has lost, by the member functions that are called on them.
void objects_find(struct reading *reading);

// Then adds a candidate for each word of the small objects that are still not found.
void slots_find_pieces(struct reading *reading);

// A lazy ramp stores only arguments, so if one is lost and one store is left over, they belong
// together.
void arguments_find_by_elimination(struct reading *reading);

static inline bool declares(const struct scope *scope, const struct candidate *candidate)
{
    for (size_t copy = 0; copy < COUNT_OF(candidate->copies); copy++)
        if (candidate->copies[copy] && candidate->copies[copy]->scope == scope)
            return true;
    return false;
}

static inline void settle(struct candidate *candidate, uint64_t offset)
{
    candidate->slots[0] = offset;
    candidate->slot_count = 1;
    candidate->lives_there = true;
}

static inline struct part *part_of(struct reading *reading, size_t copy)
{
    return copy == 0 ? &reading->body.resume : &reading->body.ramp;
}

static inline size_t size_of(const struct candidate *candidate)
{
    return candidate->piece ? WORD_SIZE : type_size(candidate->variable.slot.type);
}

static inline bool lies_in(struct cxx_slot slot, uint64_t offset)
{
    return slot.offset && slot.type && offset - slot.offset < type_size(slot.type);
}

// Anything else is a number or a pointer, which the optimiser copies freely.
static inline bool type_is_object(const struct type *type)
{
    enum type_kind kind = type_unalias(type)->kind;
    return kind == TYPE_STRUCT || kind == TYPE_UNION || kind == TYPE_ARRAY;
}
