// Runs the program that a line table is written as. libdwarf's own reader allocates every row of
// the unit, and in DWARF 5 starts each sequence in file 0, not 1, so that it names the wrong file.
#pragma once

#include "debuginfo/section.h"

struct line_encoding {
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    bool starts_as_statement;
    const uint8_t *operand_counts; // for each opcode from 1 up to the base
};

struct line_state {
    uint64_t address, file, line, column;
    bool is_statement, ends_sequence;
};

struct line_program {
    struct line_encoding encoding;
    struct cursor code;
    struct line_state row;
};

// Reads the fields that follow the header's length. False if they make no sense.
bool line_encoding_read(struct cursor *header, unsigned version, struct line_encoding *out);

// The code must start with a sequence.
struct line_program line_program_start(const struct line_encoding *encoding, struct cursor code);

// Runs to the next row. False at the end.
bool line_program_step(struct line_program *program);
