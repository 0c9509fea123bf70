// What would a function such as what() return, if all that it does is fetch a word?
#pragma once

#include "code/host.h"

// The target runs nothing. It gives up at the first branch, and at a store to anything but the
// function's own stack.
bool getter_result(const struct code_host *code, uint64_t function, uint64_t object, uint64_t *out);
