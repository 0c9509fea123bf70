// Which of the frames that may be dead probably are? A pool, or an allocator whose records cannot
// be read, leaves destroyed frames as they were. But a live chain has a waker or an owner that
// points into it.
#pragma once

#include "snapshot/inspection.h"

// Sets SNAPSHOT_PROBABLY_DEAD on the frames of chains that are in doubt as a whole, and that the
// program has no pointer into. Returns their number. If any chain is in doubt, this scans memory.
uint32_t mark_probably_dead(struct inspection *inspection);
