// Unpacks a core with libarchive, which is loaded only now: it would triple coro's start-up time.
#pragma once

#include "base/error.h"

// Reads `input`, whose size is 0 if unknown, and gives a sparse temporary file that has no name.
MUST_CHECK struct error *core_unpack(const char *path, int input, uint64_t input_size, int *out);
