// Walks a native stack outwards, from any set of registers.
#pragma once

#include "base/text.h"
#include "unwind/cfi.h"

// The host's modules must not change while it lasts, and it must not be moved.
struct walker {
    struct unwind_host host;
    struct cfi *cfi;
};

void walker_init(struct walker *walker, struct unwind_host host);
void walker_deinit(struct walker *walker);

enum walk_end {
    WALK_GOING,
    WALK_WHOLE,
    WALK_STEP_FAILED,
    WALK_WILD_RETURN,
    WALK_LOOP,
    WALK_TOO_DEEP,
};

// A plain value: a copy walks on by itself.
struct walk {
    // The current frame.
    struct registers registers;
    uint64_t pc;         // inside the current instruction: in a caller, the return address less one
    bool is_interrupted; // by a signal, whose trampoline was the frame before
    bool is_by_frame_pointer; // it was reached so, perhaps past a frame that keeps none
    struct registers callee;  // if so, those of the frame before
    uint64_t callee_pc;       // of the frame before; 0 if there is none
    size_t depth;

    // The canonical frame address of the frame that walk_next() last left or stopped at, or 0.
    uint64_t last_cfa;
    enum walk_end end;
    struct step failure;

    struct walker *walker;
    bool is_in_call;
    uint64_t lowest_sp;
    unsigned stack_changes;
};

// The registers must hold pc and sp. `is_in_call` says that their pc is a return address.
struct walk walk_start(struct walker *walker, const struct registers *registers, bool is_in_call);

// Moves to the caller. Where there is none, it stays, sets `end` and returns false.
bool walk_next(struct walk *walk);

// Appends why a walk that has ended is not whole.
void walk_describe_end(const struct walk *walk, struct text *out);
