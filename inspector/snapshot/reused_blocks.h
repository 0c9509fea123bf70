// Which frames are only what is left in a block that has been allocated again? Some allocators
// write nothing to a freed block, so a frame stays whole in it until its next owner writes there.
// That owner may be an empty container, or a thread's cache that is just being filled.
#pragma once

#include "heap/heap.h"
#include "snapshot/snapshot.h"

// Appends, in order, the indexes of frames that no other is linked to, and that only such an owner
// points to. This may scan memory.
void find_reused_frames(struct target *target, struct libc *libc, struct heap *heap,
                        const struct snapshot *snapshot, struct address_vector *out);
