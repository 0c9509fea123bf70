// Which functions is a step meant to stop in?
#pragma once

#include "snapshot/inspection.h"

// Whether the language calls it in order to run a coroutine, as it does await_ready().
bool runs_coroutines(const struct source_frame *frame);

// The user's own, with lines, and not one that the language calls in order to run a coroutine.
bool is_worth_entering(struct inspection *inspection, const struct source_frame *frame,
                       uint64_t pc);
