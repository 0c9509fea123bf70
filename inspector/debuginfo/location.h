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
};

static inline bool activation_has_on_stack(const struct activation *activation, uint64_t address)
{
    return address >= registers_sp(&activation->registers) - architecture.red_zone &&
           address < activation->cfa;
}

// Bytes are put in the arena.
struct location variable_locate(const struct scope_variable *variable,
                                const struct activation *activation, struct arena *arena);

enum {
    FORMULA_LOAD_LIMIT = 2 // GCC's captures at -O0 take most: from the stack, then from the frame
};

// How to find some bytes of a variable: take a base, for each load add an offset and load the word
// there, and then add the addend.
struct formula {
    struct range code;     // where it applies
    uint64_t offset, size; // which bytes
    enum formula_base {
        FROM_ZERO,
        FROM_REGISTER,
        FROM_ENTRY_VALUE, // what the register held when the function was entered
        FROM_CALL_FRAME,  // the canonical frame address
    } base;
    unsigned register_number, load_count;
    int64_t loads[FORMULA_LOAD_LIMIT], addend;
    bool is_address;     // the bytes lie at the result; else they are the result
    bool is_too_complex; // DWARF describes them, but not in this form
    bool is_from_list;   // else it applies throughout the variable's scope
};

struct formula_vector {
    VECTOR_OF(struct formula);
};

// Appends all that DWARF says of where a variable is, for whoever reads code without running it.
void variable_formulas(const struct scope_variable *variable, struct formula_vector *out);
