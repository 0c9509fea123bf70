// Where does a native frame keep its return address and its caller's registers? Unwind tables say
// so. Where there are none, the code itself does, by how it will return or how it got here.
#pragma once

#include "code/host.h"

struct frame_layout {
    // The canonical frame address, which is the caller's stack pointer, is base + offset.
    unsigned base;
    int64_t offset;
    uint64_t kept, saved;          // a bit for each register: it is as it was, or in a slot
    int32_t slots[REGISTER_LIMIT]; // from the canonical frame address; pc's is the return address
    unsigned return_register;      // has the return address, if that is not saved
};

enum layout_result {
    LAYOUT_UNKNOWN,
    LAYOUT_FOUND,
    LAYOUT_OUTERMOST, // the code starts a thread, and has no caller
};

// For a frame that will go on at `address`. With `is_in_call`, that is a return address. Nothing
// says which calls never return, so check that the layout does lead to a return address.
enum layout_result frame_layout_from_code(const struct code_host *code, uint64_t address,
                                          bool is_in_call, struct frame_layout *out);
