// Steps out of code that has no unwind tables.
#pragma once

#include "code/host.h"
#include "processor/registers.h"

// Turns the registers into the caller's, for a frame at `pc` that no table describes. It does so
// only where the code leaves no doubt: at the wild target of a call, in a stub or leaf that has
// pushed nothing, and in a function that is seen to set up a frame pointer.
bool step_without_tables(const struct code_host *code, uint64_t pc, bool is_innermost,
                         struct registers *registers);
