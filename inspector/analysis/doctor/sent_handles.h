// Could a coroutine's handle be on its way through a pipe or a socket? Some event loops wake
// themselves so, and the bytes are then in the kernel, where no scan sees them.
#pragma once

#include "analysis/doctor/checks.h"

// Whether the code that suspends at a point can write to a descriptor.
bool may_send_handle(struct examination *examination, const struct suspend_point *point);
