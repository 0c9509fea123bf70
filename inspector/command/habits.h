// What does a GDB user mean by `coro bt ./server core`, `coro bt 4211` or `coro bt 10`?
#pragma once

#include "command/verb.h"

// Turns the operands that name a core, a program or a process into the target's options.
MUST_CHECK struct error *take_target_operands(struct call *call);

// Whether an operand of `bt` is a number of frames, and not the end of an address.
bool is_frame_count(const char *word);
