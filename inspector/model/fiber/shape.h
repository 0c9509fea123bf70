// The calls on a stack. Thousands of fibers share a few shapes, and each is studied once.
#pragma once

#include "model/fiber/fibers.h"

struct shape {
    const uint64_t *pcs; // innermost first, each inside an instruction
    size_t count;
    bool is_possible; // each frame can have been called by the next
    struct shape_study *study;
};

// What a shape's names and lines tell.
struct shape_study {
    const char *function;      // the outermost of the user's own, or else the outermost
    const char *waits_in;      // what the user's innermost function called, or NULL
    struct source_place place; // the innermost line of the user's own
    bool has_lines;            // for the outermost frame, so no inlined function is hidden
    bool has_user_code;
};

enum path_end {
    PATH_AT_BASE,
    PATH_AT_THREAD_START,
    PATH_UNREADABLE_CODE, // at code that cannot be unwound, so it may well be sound
    PATH_BROKEN,
};

// Walks from a candidate's registers, and fills in its shape, and its base and library if it
// comes to one.
enum path_end follow_candidate(struct fibers *fibers, struct candidate *candidate);

const struct shape_study *shape_study(struct fibers *fibers, struct shape *shape);

// Whether a function on the stack, inlined or not, has a name that starts so.
bool shape_passes(struct fibers *fibers, const struct shape *shape, const char *prefix);

// The one point of a shape for stacks of a size.
const struct suspend_point *shape_point(struct fibers *fibers, struct shape *shape, uint64_t size,
                                        const char *label);
