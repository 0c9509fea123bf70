// What do a library's queues, or the rules for its types, say that a C++ coroutine waits for?
#pragma once

#include "model/cxx/waits/waits.h"

// All the coroutines of a chain share the operations that its innermost ones have pending.
bool library_find_wait(struct waits *waits, const struct coroutine *coroutine, bool describe,
                       struct arena *arena, struct wait *out);

// Adds the holder of a mutex of this type, if a rule names it.
void library_add_holder(struct waits *waits, const struct type *type, struct arena *arena,
                        struct wait *wait);
