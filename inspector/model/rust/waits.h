// What does a future wait for? It is whatever its await polls: other futures, or a library's
// timer, lock, channel, descriptor or task.
#pragma once

#include "model/rust/rust.h"

bool rust_wait(struct model *model, const struct coroutine *coroutine, bool describe,
               struct arena *arena, struct wait *out);
