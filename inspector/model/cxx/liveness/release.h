// What a destroy function does with the frame's memory, which decides what shows a frame dead.
#pragma once

#include "model/cxx/cxx.h"

// Fills in the type's `release`. Returns the size that it gives to operator delete, or 0.
uint64_t release_read(struct cxx_type *type);

// Whether the frame names a deleter that always gives it to free(), just as it is.
bool release_deleter_frees(const struct coroutine *coroutine);
