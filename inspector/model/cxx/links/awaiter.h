// What has a coroutine's current awaiter to do with a child that points to the coroutine?
#pragma once

#include "model/cxx/links/candidate.h"

enum awaiter_tie awaiter_tie(struct links *links, const struct candidate *candidate);

// Where the current awaiter is, by the code's own use of it; 0 if that left no trace.
uint64_t awaiter_address(struct links *links, const struct coroutine *coroutine);

// Whether both wait with the same kind of awaiter, which points to the same objects.
bool awaiters_are_alike(struct links *links, const struct coroutine *one,
                        const struct coroutine *other);

// Appends the coroutines that the current awaiter holds or leads to, in no order.
void awaiter_children(struct links *links, const struct coroutine *coroutine,
                      struct address_vector *out);

void awaiters_forget(struct links *links);
