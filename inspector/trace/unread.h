// Which coroutines may be running in a part of a thread's stack that the walker could not read?
// One that runs still has the point at which it last suspended, so only a stack tells it apart.
#pragma once

#include "trace/tracer.h"

// Notes the addresses that a frame's registers hold, and the stack from there up to `end`, or to
// its own end if that is 0. With a type, only coroutines of that type are meant.
void note_unread(struct tracer *tracer, const struct registers *registers, uint64_t end,
                 const struct coroutine_type *type);

// Whether a coroutine's address was among them.
bool is_held_by_unread(const struct tracer *tracer, const struct coroutine *coroutine);
