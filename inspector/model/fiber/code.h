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
    ROUTINE_GREENLET, // these two copy a suspended stack to the heap
    ROUTINE_LIBACO,
    ROUTINE_COUNT,
};

// The addresses that a module's copy of a library puts at a base. Empty if it has none.
struct range base_addresses(struct fibers *fibers, struct module *module,
                            enum library_kind library);

// Whether a return address is one that lies at a base, and of which library.
bool is_base_address(struct fibers *fibers, uint64_t address, enum library_kind *out);

// Whether the program can have made fibers with a library.
bool uses_library(struct fibers *fibers, enum library_kind library);

// Whether a module imports setjmp(), or is a program that is linked statically.
bool may_call_setjmp(struct fibers *fibers, struct module *module);

// Warns of each runtime in the program whose fibers cannot be read.
void warn_of_unreadable_runtimes(struct fibers *fibers);

// What the call before a return address calls.
enum routine routine_called(struct fibers *fibers, uint64_t return_address);

// call_can_reach(), remembered.
bool can_reach(struct fibers *fibers, uint64_t return_address, uint64_t pc);
