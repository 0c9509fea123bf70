// The descriptors and timers that chains wait on in Asio, read from its reactors' own queues.
#pragma once

#include "model/cxx/links/plan.h"

// The wait of a chain's innermost coroutine, which all that await that one share. The first call
// in a pause reads every reactor, which takes a scan of memory if the program uses Asio at all.
bool reactors_find_wait(struct links *links, const struct coroutine *coroutine, bool describe,
                        struct arena *arena, struct wait *out);
void reactors_destroy(struct reactors *reactors); // accepts NULL
