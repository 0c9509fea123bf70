// Symbols, lines, functions and types for a target's modules, each read when first asked for.
// Everything returned belongs to the debuginfo and lasts until it is destroyed. Addresses are the
// target's. Missing debug info is an answer: NULL, 0 or false. For one thread at a time.
#pragma once

#include "code/symbol.h"
#include "debuginfo/location.h"
#include "debuginfo/scope.h"
#include "target/target.h"

// The target must outlive it.
struct debuginfo *debuginfo_create(struct target *target);
void debuginfo_destroy(struct debuginfo *debuginfo);

// The target's code and symbols, for the reader of machine code.
const struct code_host *debuginfo_code(struct debuginfo *debuginfo);

// The reverse, for a host that debuginfo_code() gave.
struct debuginfo *debuginfo_of_code(const struct code_host *code);

struct target *debuginfo_target(const struct debuginfo *debuginfo);

// A module's defined symbols, sorted by address, from its debug file if it is stripped.
size_t debuginfo_symbols(struct debuginfo *debuginfo, struct module *module,
                         const struct symbol **out);

// Visits those whose name passes `wanted`, in no order. Far quicker than the sorted table.
void debuginfo_visit_symbols(struct debuginfo *debuginfo, struct module *module,
                             bool (*wanted)(const char *name),
                             void (*visit)(void *context, const struct symbol *symbol),
                             void *context);

const struct symbol *debuginfo_symbol_at(struct debuginfo *debuginfo, uint64_t address);

// Whether a module is C++, other than the runtime, and has lost its local symbols. Accepts NULL.
bool debuginfo_is_stripped(struct debuginfo *debuginfo, struct module *module);

// Where its functions start, in order, whether or not they have symbols.
const struct address_vector *debuginfo_function_starts(struct debuginfo *debuginfo,
                                                       struct module *module);

// The name of the function whose address the dynamic linker puts in a word, or NULL.
const char *debuginfo_import_at(struct debuginfo *debuginfo, uint64_t slot);

// A NULL module means any.
const struct symbol *debuginfo_find_symbol(struct debuginfo *debuginfo, struct module *module,
                                           const char *name);

// The name itself, if it is not mangled.
const char *debuginfo_demangle(struct debuginfo *debuginfo, const char *name, bool with_parameters);

// A function's name from its symbol, written as DWARF would give it: qualified, with no parameters,
// tags or suffix such as ".cold", and with "{lambda}" for any closure.
const char *debuginfo_source_name(struct debuginfo *debuginfo, const char *symbol);

// The module's .debug_frame, inflated. NULL if it has none.
const uint8_t *debuginfo_debug_frame(struct debuginfo *debuginfo, struct module *module,
                                     size_t *size);

// The function, not inlined, whose code holds the address.
const struct scope *debuginfo_function_at(struct debuginfo *debuginfo, uint64_t pc);

// The same first, then the other functions that a linker folded into it, as far as DWARF tells.
// Returns how many there are, up to the limit.
size_t debuginfo_functions_at(struct debuginfo *debuginfo, uint64_t pc, const struct scope **out,
                              size_t limit);

struct line_row {
    uint64_t address;
    struct source_place place;
    bool is_statement;
    bool ends_sequence;
};

// The rows of the line table that cover a range of one function, by address.
size_t debuginfo_lines_in(struct debuginfo *debuginfo, struct range range,
                          const struct line_row **out);

// A function as the source has it, whether or not it was inlined.
struct source_frame {
    const char *function; // qualified; from the symbol if there is no DWARF; NULL if unknown
    struct source_place place;
    const struct scope *scope; // the innermost block at this address; NULL without DWARF
    bool is_inlined;
    bool is_folded; // the code is another function's too, so the name and place may be the twin's
};

// The functions active at an address, innermost first. There is always at least one.
size_t debuginfo_frames_at(struct debuginfo *debuginfo, uint64_t pc,
                           const struct source_frame **out);

// Says that the frames at these addresses are about to be asked for. Compressed debug info, such as
// libc's, is then inflated on other threads while the rest are read.
void debuginfo_expect_frames(struct debuginfo *debuginfo, const uint64_t *pcs, size_t count);

// A struct, union, enum or typedef by its qualified name, in the unit that holds `pc`.
const struct type *debuginfo_find_type(struct debuginfo *debuginfo, uint64_t pc, const char *name);
