// Where does the reader of machine code get its bytes and names? From whoever holds the memory.
#pragma once

#include "base/vector.h"
#include "code/symbol.h"
#include "processor/instruction.h"

// A target's is debuginfo_code(). What it returns must last as long as it does.
struct code_host {
    // False unless every byte was read.
    bool (*read)(void *context, uint64_t address, void *out, size_t size);
    // Whether the address is in memory that can be executed.
    bool (*is_code)(void *context, uint64_t address);
    // The symbol that holds an address, or NULL.
    const struct symbol *(*symbol_at)(void *context, uint64_t address);
    // The name of the function whose address the dynamic linker puts in a word, or NULL.
    const char *(*import_at)(void *context, uint64_t slot);
    void *context;
};

static inline bool code_read(const struct code_host *code, uint64_t address, void *out, size_t size)
{
    return code->read(code->context, address, out, size);
}

static inline bool code_word(const struct code_host *code, uint64_t address, uint64_t *out)
{
    return code_read(code, address, out, sizeof(*out));
}

static inline bool code_holds(const struct code_host *code, uint64_t address)
{
    return code->is_code(code->context, address);
}

// The function that holds an address, by its symbol; empty if there is none.
struct range code_function_at(const struct code_host *code, uint64_t address);

// Decodes the instruction at an address. Returns the number of its parts, or 0 if there is none.
size_t code_parts_at(const struct code_host *code, uint64_t address,
                     struct instruction parts[PART_LIMIT]);

// The same, for those who only ask where it goes and what it touches. One of several parts comes
// as a single OP_OTHER that does all that they do.
bool code_instruction_at(const struct code_host *code, uint64_t address, struct instruction *out);

// Whether it sets the stack pointer from memory, or from a register other than itself and the frame
// pointer. A switch of stacks does so; so may the end of a scope with an array of variable length.
bool instruction_loads_stack_pointer(const struct instruction *instruction);
