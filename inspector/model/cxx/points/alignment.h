// Which co_await or co_yield of the source belongs to each suspend point? The binary gives only
// part of the answer, so the two lists are aligned as `diff` aligns lines: every pairing has a
// cost, and a line is certain if every alignment that would change it costs clearly more.
#pragma once

#include "model/cxx/points/evidence.h"

struct line_verdict {
    struct source_place place;   // without a line if nothing is known
    const struct reason *reason; // NULL only then
    int other_line;              // a second line that remains possible, or 0
    bool is_yield;
};

struct alignment_input {
    const struct evidence *evidence; // for each point, in the order of the indexes
    size_t count;
    struct keyword_vector keywords; // in the order of evaluation
    const char *file;
    bool keeps_all_points; // see compiler.h
    bool may_merge_points; // awaits that leave no code may share one
};

// Replaces those of the points' verdicts that are not certain, where the source knows better.
void alignment_improve(const struct alignment_input *input, struct line_verdict *verdicts);
