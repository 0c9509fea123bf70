// Where does a fiber's stack begin, and does the fiber still have work to do? A runtime starts each
// fiber in a function of its own, the trampoline, which calls the user's through a pointer.
#pragma once

#include "model/fiber/fibers.h"

// The base that a walk has come to, or 0: either the walk is in a call that returns to a base, or
// it has ended, in the first function of a fiber.
uint64_t find_base(struct fibers *fibers, const struct walk *walk, enum library_kind *library);

// Frames that have returned leave chains that end in garbage, as a fiber's may. Drops those whose
// outermost function is no first one, since another stack shows it called.
void drop_false_bases(struct fibers *fibers, struct candidate_vector *all);

// Changes the state of the suspended fibers that rest in their trampoline.
void judge_trampolines(struct fibers *fibers, struct candidate_vector *all);
