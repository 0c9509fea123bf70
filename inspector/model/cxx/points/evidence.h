// What does the binary alone say of each suspend point: its place, its awaiter and its scope?
#pragma once

#include "model/cxx/body/body.h"

enum {
    CELL_LIMIT = 1 << 22 // of a table that matches points with something else
};

// A place without a line is no evidence.
struct evidence {
    struct source_place keyword;       // the co_await itself, which only Clang records
    struct source_place operand;       // somewhere in its operand, which may span lines
    struct source_place statement;     // the start of its statement
    struct source_place hint;          // probably in its operand
    struct source_place before, after; // the nearest code that runs before and after it
    bool is_yield;
    bool is_initial; // it is Clang's own code, at the function's name
    struct cxx_slot awaiter;
    struct cxx_pointer outside_awaiter;
    uint64_t mentioned_global;
    const struct scope *scope;
};

// One for each ordinal, in the body's arena.
struct evidence *evidence_gather(struct body *body);

// Adds what a step of await_suspend or await_resume tells of the awaiter.
void awaiter_read_call(struct evidence *evidence, const struct cxx_type *type, struct part *part,
                       uint32_t step);

// Gives the awaiters that GCC declares in the frame to their points.
void awaiters_match_members(const struct body *body, struct evidence *evidence);

// Whether a member of GCC's frame is an awaiter. If so, its kind.
enum cxx_point_kind awaiter_member_kind(const char *name);
