// Which frames do the globals and the threads' stacks lead to within a few blocks? Most programs
// keep their waiters in a few large tables, and to read those is far quicker than a scan.
#pragma once

#include "analysis/memory/pointer_scan.h"

// Calls `reach` with the node of each such frame, perhaps many times. It reads a bounded share of
// memory, so it may miss any.
void find_frames_near_roots(struct inspection *inspection, const struct stacks *stacks,
                            const struct span_vector *frames,
                            void (*reach)(void *context, uint32_t node), void *context);
