// Which words of a frame may point to something that the coroutine uses but does not own? They lie
// at the same place in every frame at one suspend point.
#pragma once

#include "analysis/forecast.h"

enum borrow_kind {
    BORROW_REFERENCE,
    BORROW_THIS,
    BORROW_CLOSURE,
    BORROW_CAPTURE, // a reference or `this` that the closure holds
    // From here on it may mark the end of an array, or not be meant as an address at all.
    BORROW_POINTER,
    BORROW_VIEW,    // a string_view or a span
    BORROW_INSIDE,  // a part of some other variable, such as an iterator
    BORROW_UNNAMED, // a word that the code loads, of which the debug info says nothing
};

struct borrow {
    enum borrow_kind kind;
    bool is_local;
    const char *name;        // may be NULL
    const struct type *type; // of the object; may be NULL
    uint64_t closure_size;
    bool is_in_frame;        // else only the coroutine that it was found in has `value`
    uint64_t offset;         // in the frame: of the pointer or, for a capture, of the closure's
    uint64_t capture_offset; // in the closure
    uint64_t value;
};

// The arrays are in the arena that find_borrows() was given.
struct borrows {
    const struct borrow *items;
    size_t count;
    // The offsets of the frame's objects, which only a pointer to them can change. The promise and
    // the awaiter are not among them, since whoever resumes the coroutine writes to those.
    const struct range *objects;
    size_t object_count;
    bool is_blind; // nothing is known of the frame's variables
};

static inline bool borrow_is_plain(const struct borrow *borrow)
{
    return borrow->kind >= BORROW_POINTER;
}

// `running` is the native frame that runs the coroutine, or NULL.
struct borrows find_borrows(struct forecaster *forecaster, const struct coroutine *coroutine,
                            const struct native_frame *running, struct arena *arena);

// The object's address for a frame at the same point, or 0.
uint64_t borrow_address(struct reader *reader, const struct borrow *borrow, uint64_t frame);

// This may search a whole module for the type's definition.
uint64_t borrow_size(const struct borrow *borrow);
