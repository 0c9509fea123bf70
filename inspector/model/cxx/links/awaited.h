// Where the object is that a suspended frame awaits. It need not be in the frame: in
// `co_await this->readable`, an event is its own awaiter.
#pragma once

#include "model/cxx/links/plan.h"

// The address that the code's own use of it gives or, where the optimiser left no such trace, that
// of the one object of the awaiter's type that the frame's variables or its code lead to, and that
// holds the frame's handle.
uint64_t awaited_search(struct links *links, const struct coroutine *coroutine);

void awaited_forget(struct links *links);
