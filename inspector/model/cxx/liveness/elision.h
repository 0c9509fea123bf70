// What a coroutine's code does with a frame that Clang has put inside its own.
#pragma once

#include "model/cxx/cxx.h"

struct elided_use {
    bool is_made;      // on every way to the point, and not destroyed or overwritten since
    bool is_ever_made; // anywhere in the body
    bool is_needed;    // used after resuming
    bool is_temporary; // made in the point's own statement, so it lasts until that ends
    bool may_be_ended; // a destructor has read it since
};

// At one of the holder's points. The first call for a place in the frame reads the code.
struct elided_use elision_at(struct cxx_type *holder, size_t ordinal, uint64_t offset,
                             const struct cxx_type *child);
