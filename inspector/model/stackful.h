// The part of a model whose coroutines have stacks of their own. No one word marks such a
// coroutine, so the model's decode() gives only clues, and it works out the rest by walking.
#pragma once

#include "model/coroutine.h"
#include "target/target.h"
#include "unwind/walk.h"

struct stackful {
    struct coroutine coroutine;
    const struct thread *thread; // that runs on it, or NULL
    struct registers registers;  // of its innermost frame
    bool is_in_call;             // their pc is a return address
};

struct stackful_vector {
    VECTOR_OF(struct stackful);
};

struct stack_usage {
    uint64_t reserved; // 0 if unknown
    uint64_t used;     // from the top down to the stack pointer
    bool overflowed;   // only on firm evidence
};

struct registers_vector {
    VECTOR_OF(struct registers);
};

// What these give lasts until the model forgets.
struct stackful_ops {
    // Comes first. The walker lasts until the model is destroyed.
    void (*use_walker)(struct model *model, struct walker *walker);
    // Whether a walk has come to the base of such a stack: it is in the call that the first
    // function would return to, or has ended in that function. Asked at each frame, so it must be
    // quick.
    bool (*is_at_base)(struct model *model, const struct walk *walk);
    // Appends every live one. It starts the scan only if the program can have any.
    void (*gather)(struct model *model, struct stackful_vector *out);
    // For a thread whose walk has come to a base: gives the coroutine that it runs on, if gather()
    // would. Appends the saved registers of the stacks that switched to it, the nearest first.
    bool (*host)(struct model *model, const struct thread *thread, struct stackful *out,
                 struct registers_vector *switchers);
    struct stack_usage (*usage)(struct model *model, const struct stackful *stackful);
};
