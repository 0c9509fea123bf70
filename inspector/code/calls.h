// What machine code tells of calls. It shows whether a word on a stack can be a return address,
// and whether one frame can have called another.
#pragma once

#include "code/host.h"

// The call that ends at an address. Of several readings, a direct call is preferred.
bool call_before(const struct code_host *code, uint64_t address, struct instruction *out);

// Whether a call instruction ends at the address.
bool follows_call(const struct code_host *code, uint64_t address);

// Code that only jumps on. Both are 0 if the code is something else.
struct stub {
    uint64_t destination; // where it leads now
    uint64_t slot;        // the word that it jumps through, if it does
};

struct stub stub_at(const struct code_host *code, uint64_t address);

// Where code ends up that only jumps on, as a linker's stub does.
uint64_t skip_stubs(const struct code_host *code, uint64_t address);

// The function that the call before a return address calls, past any stubs; 0 if it is not known.
uint64_t call_target(const struct code_host *code, uint64_t return_address);

// False only if it is certain that the call before a return address cannot have led, even by tail
// calls, to a frame at `pc`.
bool call_can_reach(const struct code_host *code, uint64_t return_address, uint64_t pc);

// From the lowest to just past the highest address of code that a short function takes, before its
// first return. Empty if it takes none.
struct range code_addresses_taken(const struct code_host *code, uint64_t function);

// A bit for each scratch register that no code reachable from the call before a return address
// writes. GCC keeps values in those across calls.
uint64_t call_preserves(const struct code_host *code, uint64_t return_address);

// Whether a symbol, which may be NULL, is one of the runtime's functions that do not return.
bool function_never_returns(const char *name);
