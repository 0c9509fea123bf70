// Cuts a line program into its sequences without running it. A C++ unit has one for each function,
// and a backtrace needs few of them.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

struct sequence {
    uint64_t start;        // the first address that it sets, in the file; or 0
    struct cursor program; // borrowed
};

struct sequence_vector {
    VECTOR_OF(struct sequence);
};

// `operand_counts` are those of the header, one for each standard opcode. The result is sorted by
// start, and then in the program's order. What is left unfinished is a sequence too.
void sequences_cut(struct cursor program, struct cursor operand_counts,
                   struct sequence_vector *out);
