// The two ends of coro's work with GDB: starting GDB with the extension, and serving it.
#pragma once

#include "base/error.h"

// Answers the extension's requests on standard input and output until the input ends.
// Returns the exit status.
int engine_serve(void);

// Replaces this process with GDB, given these arguments and the extension. Returns only on failure.
MUST_CHECK struct error *engine_launch_gdb(size_t count, char *const *arguments);
