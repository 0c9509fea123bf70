// What a coroutine uses but does not own: the objects behind its reference, pointer and view
// arguments, its `this`, and a lambda's closure. They lie at the same place in every frame at one
// point.
#pragma once

#include "snapshot/inspection.h"

enum borrow_kind {
    BORROW_REFERENCE,
    BORROW_POINTER,
    BORROW_VIEW, // a string_view or a span
    BORROW_THIS,
    BORROW_CLOSURE,
    BORROW_CAPTURE, // a reference or `this` that the closure holds
};

struct borrow {
    enum borrow_kind kind;
    const char *name;
    const struct type *type; // of the object; NULL for a closure
    uint64_t closure_size;
    bool is_spent;           // it is not used again
    bool is_in_frame;        // else only the coroutine that it was found in has `value`
    uint64_t offset;         // in the frame: of the pointer or, for a capture, of the closure's
    uint64_t capture_offset; // in the closure
    uint64_t length_offset;  // in the frame, of a view's length; or 0
    uint64_t value;
};

struct borrows {
    const struct borrow *items;
    size_t count;
};

// It may mark the end of an array, or not be meant as an address at all.
static inline bool borrow_is_plain(const struct borrow *borrow)
{
    return borrow->kind == BORROW_POINTER || borrow->kind == BORROW_VIEW;
}

// The array is put in the arena.
struct borrows find_borrows(struct inspection *inspection, const struct coroutine *coroutine,
                            struct arena *arena);

// The object's address for a frame at the same point, or 0.
uint64_t borrow_address(struct reader *reader, const struct borrow *borrow, uint64_t frame);

// These two may search a whole module for the type's definition.
uint64_t borrow_size(const struct borrow *borrow);
// Nothing is ever read from a tag or a function object with no members.
bool borrow_is_stateless(const struct borrow *borrow);
