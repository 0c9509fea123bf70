// What is particular to the target's processor? Each processor fills in this table in its own
// folder, and is listed in processors.c. Registers have their DWARF numbers.
#pragma once

#include "base/macros.h"

enum {
    REGISTER_LIMIT = 33, // on any processor
    NO_REGISTER = 0xff,
    VECTOR_REGISTER_SIZE = 16,
    WORD_SIZE = 8,
};

struct instruction;
typedef void address_visitor(void *context, uint64_t place, uint64_t loaded);

struct architecture {
    const char *name;
    unsigned elf_machine;

    // Registers.

    unsigned register_count; // the general ones, and pc
    unsigned general_count;
    const char *register_names[REGISTER_LIMIT];
    unsigned pc, sp, frame_pointer;
    unsigned first_vector, vector_count;

    // Calls.

    uint64_t callee_saved; // one bit for each register
    unsigned arguments[6]; // the first that are passed in registers
    unsigned result;
    unsigned link_register;  // where a call puts its return address; NO_REGISTER if it pushes it
    uint32_t stub_registers; // those that a linker's stub may change on the way to the callee
    unsigned red_zone;       // bytes below the stack pointer that a leaf function may use

    // System calls.

    unsigned syscall_arguments[6];
    unsigned sigreturn; // the number of the call that ends a signal's handler

    // Machine code.

    // Returns the number of parts (see instruction.h), or 0 if the bytes do not start with an
    // instruction.
    size_t (*decode)(const uint8_t *bytes, size_t size, uint64_t address,
                     struct instruction *parts);
    // Visits each place in a run of code that may load an address, with that address. Far quicker
    // than decoding, but some of the places are no instructions.
    void (*find_addresses)(const uint8_t *bytes, size_t size, uint64_t address,
                           address_visitor *visit, void *context);
    uint8_t shortest_instruction, longest_instruction;
    uint8_t call_lengths[8]; // the likeliest first; ends with 0
};

// The target's, from when it is opened; before that, this machine's.
extern struct architecture architecture;

// The processor with this number in an ELF header, or NULL.
const struct architecture *processor_of_machine(unsigned elf_machine);

// The processor that coro itself runs on.
const struct architecture *processor_of_host(void);
