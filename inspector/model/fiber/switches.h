// Which routines of the program switch stacks, and which return addresses follow a call of one?
// They are told from their machine code alone.
#pragma once

#include "model/fiber/code_paths.h"

// Whether any code but the C runtime's continues on another stack. The first call searches it all.
bool has_switches(struct fibers *fibers);

// What the call before a return address does with its caller.
struct saving_call {
    // The ways in which it may have saved it. For a call through a pointer, all that are known.
    const struct saving *const *savings;
    size_t count;
    bool is_proven; // the code leads to the one routine
};

// It lasts as long as the model.
const struct saving_call *saving_call_at(struct fibers *fibers, uint64_t return_address);

// Whether a function may continue on another stack, as a switch and longjmp() do.
bool leaves_stack(struct fibers *fibers, uint64_t function);

// Whether that call is of a routine that continues on another stack, so no frame can lie inside it.
bool follows_switch(struct fibers *fibers, uint64_t return_address);

// Whether the stack was left after a call that returned with these registers, as by setjmp() and
// then longjmp(). An error handler's jmp_buf has live frames below it instead.
bool was_left_after(struct fibers *fibers, const struct registers *registers);

// Appends the executable parts of a module.
void module_code_ranges(const struct target *target, const struct module *module,
                        struct range_vector *out);
