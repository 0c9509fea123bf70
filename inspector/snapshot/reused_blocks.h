// Which frames are only what is left in a block that has been allocated again? Some allocators
// write nothing to a freed block, so a frame stays whole in it until its next owner writes there.
// That owner may be an empty container, or a thread's cache that is just being filled.
#pragma once

#include "heap/heap.h"
#include "snapshot/snapshot.h"

// Of the frames that no other is linked to, takes the point from those that only such an owner
// points to, and marks those that both a container and something else point to. `frames` are the
// snapshot's. Returns whether it changed any. This may scan memory.
bool review_reused_blocks(struct target *target, struct libc *libc, struct heap *heap,
                          const struct snapshot *snapshot, struct coroutine *frames);
