// GCC credits the calls in a statement that awaits to the closing brace of the function.
#pragma once

#include "model/cxx/cxx.h"

// If a frame of a prepared type is said to run there, gives the claim the line of that await.
void awaiting_line_correct(struct cxx_type *type, const struct native_frame *frame,
                           struct claim *claim);
