// How to step from code that neither has unwind tables nor shows how it returns.
#pragma once

#include "code/host.h"
#include "processor/registers.h"

// Each turns a frame's registers into its caller's, or leaves them and returns false.

// Whether the kernel makes a signal's handler return to the code at an address.
bool ends_signal(const struct code_host *code, uint64_t address);
bool step_from_signal(const struct code_host *code, struct registers *registers);

// For the wild target of a call, where no instruction has run.
bool step_from_wild_call(const struct code_host *code, struct registers *registers);

// Takes the frame pointer to lead to a record of the caller's own and the return address, as it
// does in generated code. If this frame has made no record, its caller is passed over. Where the
// record is not at the top of its frame, the stack pointer that results is too low.
bool step_by_frame_pointer(const struct code_host *code, struct registers *registers);

// Whether a word can be where a frame returns to.
bool is_return_address(const struct code_host *code, uint64_t address);
