// Which parts of the threads' stacks and registers still mean anything to the program.
#pragma once

#include "snapshot/inspection.h"

struct dead_stack {
    struct range range;
    int thread; // 0 if it has ended
};

// A call that is in progress.
struct live_frame {
    struct range range; // its return address is the last word
    uint64_t pc;
    uint64_t callee_pc; // 0 if it has called only the runtime, or nothing
    bool is_schedulers; // none of the program's own code is active in it
};

struct stacks {
    struct {
        VECTOR_OF(struct dead_stack);
    } dead; // sorted
    struct {
        VECTOR_OF(struct live_frame);
    } frames; // sorted
    struct address_vector register_values;
};

void stacks_init(struct stacks *stacks, struct inspection *inspection);
void stacks_deinit(struct stacks *stacks);

// The dead part of a stack that holds an address, or NULL.
const struct dead_stack *stacks_dead_at(const struct stacks *stacks, uint64_t address);

const struct live_frame *stacks_frame_at(const struct stacks *stacks, uint64_t address);

// Whether a frame's code is in the C or C++ runtime's shared libraries, or a static C library.
bool is_in_runtime(struct inspection *inspection, const struct trace_frame *frame);

// Whether a frame belongs to a library that runs coroutines.
bool is_scheduler_frame(struct inspection *inspection, const struct trace_frame *frame);

// The innermost frame that is neither the runtime's nor from its headers; NULL if there is none.
const struct trace_frame *innermost_own_frame(struct inspection *inspection,
                                              const struct trace *trace);
