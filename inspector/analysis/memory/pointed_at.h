// Which places in a few objects does anything point to? One pass over memory.
#pragma once

#include "analysis/threads/stacks.h"

// Appends those places, sorted. The objects get sorted too, and may repeat. Pointers in freed
// memory and in dead parts of stacks do not count; those in the objects themselves do.
void find_pointed_at(struct inspection *inspection, const struct stacks *stacks,
                     struct range_vector *objects, struct address_vector *out);
