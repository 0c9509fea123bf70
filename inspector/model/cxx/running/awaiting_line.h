// On which line does a coroutine run, if the debug info says that it is at its closing brace?
// GCC credits all calls in a statement that awaits to that brace.
#pragma once

#include "model/cxx/cxx.h"

// If a frame of a prepared type is said to run there, gives the claim the line of that await.
// Returns why, or NULL if the debug info stands.
const struct reason *awaiting_line_correct(struct cxx_type *type, const struct native_frame *frame,
                                           struct claim *claim);
