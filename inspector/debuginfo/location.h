// Where a variable's bytes are, at one place in a program's run.
#pragma once

#include "base/arena.h"
#include "debuginfo/scope.h"
#include "processor/registers.h"

enum location_kind {
    LOCATION_OPTIMISED_OUT,
    LOCATION_UNREADABLE,
    LOCATION_MEMORY,
    LOCATION_BYTES, // in registers, in pieces, or computed
};

struct location {
    enum location_kind kind;
    uint64_t address;
    const uint8_t *bytes;
    const uint8_t *known; // for each byte, a mask of the bits that are known; NULL if all are
    size_t size;
    bool in_register; // all of it is in this one; set even if the register's value is not known
    unsigned register_number;
    // What a pointer or reference that is optimised out would point to, if that is known.
    const struct location *pointee;
};

// One activation of a function.
struct activation {
    struct registers registers;
    uint64_t pc;  // inside the current instruction: in a caller, the return address less one
    uint64_t cfa; // the canonical frame address; 0 if unknown
    uint64_t thread_pointer;
    const struct activation *caller; // for values on entry; NULL if unknown
    // If set, this is read in place of the target's memory, and DWARF is taken at its word.
    bool (*read)(void *context, uint64_t address, void *out, size_t size);
    void *read_context;
};

// Bytes are put in the arena.
struct location variable_locate(const struct scope_variable *variable,
                                const struct activation *activation, struct arena *arena);

// Appends the addresses at which it has a location: those of its location list or, if it has one
// location throughout, those of the nearest scope with code.
void variable_ranges(const struct scope_variable *variable, struct range_vector *out);
