// What can the code do from an address on? Every path is followed until it returns, so this needs
// no symbols, and a tail call is just another jump.
#pragma once

#include "model/fiber/fibers.h"

enum saved_in {
    SAVED_NOWHERE,
    SAVED_ON_STACK,  // at an offset from the stack pointer that the routine was called with
    SAVED_IN_RECORD, // at an offset from the word that it saves the stack pointer in
};

struct saved_place {
    enum saved_in in;
    int64_t offset;
};

// How a routine saves its caller, so that something can later continue there.
struct saving {
    int64_t sp_offset; // the stack pointer that it saves, less the one that it was called with
    struct saved_place registers[REGISTER_LIMIT]; // that of pc is the return address
    bool uses_record;
    bool switches; // it goes on to another stack. If not, it returns, as setjmp() does.
};

struct call_site {
    uint64_t return_address;
    uint64_t callee; // 0 for a call through a pointer
    bool never_returns;
};

struct code_paths {
    const struct call_site *calls;
    size_t call_count;
    const struct saving *saving; // NULL if no path saves the caller
    bool may_return;
    bool may_return_without_call;
    bool loads_stack_pointer;
    bool jumps_through_pointer; // as its last act
};

// It lasts as long as the model.
const struct code_paths *code_paths_from(struct fibers *fibers, uint64_t address);

// The call that a return address follows, among those of some paths; or NULL.
const struct call_site *code_paths_call(const struct code_paths *paths, uint64_t return_address);

// What the call before a return address calls, past any stubs; 0 if it goes through a pointer that
// is the program's own, or is no call.
uint64_t direct_callee(struct fibers *fibers, uint64_t return_address);
