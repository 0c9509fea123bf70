// Where the code of the libraries that switch stacks is.
#pragma once

#include "model/fiber/fibers.h"

enum routine {
    ROUTINE_OTHER,
    ROUTINE_MAKECONTEXT,
    ROUTINE_GETCONTEXT,
    ROUTINE_SETCONTEXT,
    ROUTINE_SWAPCONTEXT,
    ROUTINE_MAKE_FCONTEXT,
    ROUTINE_JUMP_FCONTEXT,
    ROUTINE_ONTOP_FCONTEXT,
    ROUTINE_COUNT,
};

// The addresses that a module's copy of a library puts at a base. Empty if it has none.
struct range base_addresses(struct fibers *fibers, struct module *module,
                            enum library_kind library);

// Whether a return address is one that lies at a base, and of which library.
bool is_base_address(struct fibers *fibers, uint64_t address, enum library_kind *out);

// Whether the program can have made fibers with a library.
bool uses_library(struct fibers *fibers, enum library_kind library);

// What the call before a return address calls.
enum routine routine_called(struct fibers *fibers, uint64_t return_address);

// Whether the call before a return address can have led to a routine.
bool can_lead_to(struct fibers *fibers, uint64_t return_address, enum routine routine);

// call_can_reach(), remembered.
bool can_reach(struct fibers *fibers, uint64_t return_address, uint64_t pc);
