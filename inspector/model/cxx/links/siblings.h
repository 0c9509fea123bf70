// Which children has a library's coroutine been given, and is yet to get to? A `when_all` may await
// the tasks in its argument one after another. Those still to come point to nothing, so they are
// found from the parent's side, and only when all coroutines have been found.
#pragma once

#include "model/cxx/links/plan.h"

// The address of the coroutine that has the child in one container with a child that it awaits;
// else 0. `awaits` says whether a coroutine awaits another now.
uint64_t sibling_parent(struct links *links, const struct coroutine *child,
                        bool (*awaits)(struct links *links, struct coroutine *child,
                                       uint64_t parent));
