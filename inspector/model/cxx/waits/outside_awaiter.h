// Where is the awaiter, when it is no temporary in the frame, as in `co_await event`?
#pragma once

#include "model/cxx/waits/waits.h"

// The address that the code uses, or else that of the one object of the awaiter's type which the
// coroutine can reach and which holds its handle. 0 if there is none.
uint64_t outside_awaiter_find(struct waits *waits, const struct coroutine *coroutine);
void outside_awaiter_forget(struct waits *waits);
