// Whether a function can have objects on its stack that anything points to.
#pragma once

#include "snapshot/inspection.h"

// False only if the code of the function around `pc` never takes an address in its own frame.
bool may_expose_stack(struct inspection *inspection, uint64_t pc);
