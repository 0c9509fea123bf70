// The line that says how many frames an answer leaves out as probably dead.
#pragma once

#include "report/output.h"

// Prints nothing for none.
void print_probably_dead(struct output *output, uint64_t count);
