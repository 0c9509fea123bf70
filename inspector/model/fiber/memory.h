// What the memory around a stack tells of it.
#pragma once

#include "model/fiber/fibers.h"

// The stack that a thread started on; empty if it cannot be found.
struct range thread_stack(struct fibers *fibers, const struct thread *thread);

bool is_on_a_threads_stack(struct fibers *fibers, uint64_t address);

// Whether an address is close to the end of the memory around it.
bool is_at_top(struct fibers *fibers, uint64_t address);

// Whether the memory has been freed, or is in a part of a thread's stack that is not in use.
bool is_dead_memory(struct fibers *fibers, uint64_t address);

// False if the memory in a candidate's bounds has been freed, even if it was then given out again.
bool is_stack_alive(struct fibers *fibers, const struct candidate *candidate);

// Whether its stack or its record may come from an allocator whose books cannot be read.
bool may_be_freed(struct fibers *fibers, const struct candidate *candidate);

// The malloc block that holds an address, or else its variable or its mapping.
struct range memory_around(struct fibers *fibers, uint64_t address);

// For a stack that the program did not describe: the memory around it. If that goes on far above
// the base, the stack is taken to end at `least_top`.
struct bounds guess_bounds(struct fibers *fibers, uint64_t base, uint64_t least_top);

// Whether a fiber has run past the low end of its stack, now or earlier.
bool has_overflowed(struct fibers *fibers, const struct stackful *fiber);
