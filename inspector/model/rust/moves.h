// Which variables of an async state have been moved from? DWARF keeps them, and their bytes still
// look valid. But the code that would drop the future here knows: it touches only what is owned.
#pragma once

#include "model/rust/rust.h"

struct moves {
    bool is_known;          // false if that code was not found
    const bool *is_dropped; // for each slot
    uint64_t flags;         // the drop flags that it is for, a bit each
    const struct moves *next;
};

// The point's slots must have been read. Any thread may ask, with its own reader.
const struct moves *moves_at(struct rust *rust, struct reader *reader, struct rust_point *point,
                             uint64_t address);

// Whether dropping a value of the type runs any code. If not, no drop tells of a move.
bool type_needs_drop(struct rust *rust, const struct type *type);
