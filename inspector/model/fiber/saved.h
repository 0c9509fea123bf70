// Which stacks did a switch routine or setjmp() leave? This knows no library: see docs/fibers.md.
#pragma once

#include "model/fiber/fibers.h"

// Those of fibers, and those of threads, which have no base. They last until the model forgets.
// This starts the scan.
const struct candidate_vector *find_saved_stacks(struct fibers *fibers);

// The registers with which a thread left its own stack, if they can be told. It needs no scan if
// they are on that stack.
bool find_saved_thread(struct fibers *fibers, const struct thread *thread, struct registers *out);
