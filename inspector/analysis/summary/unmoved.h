// Which chains of a live process have not moved over many samples? A loop comes back to the same
// place, and often to the same address, so a chain's values must have stayed the same too.
#pragma once

#include "snapshot/inspection.h"

struct watched_chain {
    uint64_t innermost;
    uint64_t places, values; // hashes
};

// Start from {0}, and release it with vector_deinit().
struct unmoved {
    VECTOR_OF(struct watched_chain);
};

// These two read the chains' memory, so the target must be paused or in a rehearsal.
void unmoved_start(struct unmoved *unmoved, struct inspection *inspection);
void unmoved_check_values(struct unmoved *unmoved, struct inspection *inspection);

// Drops those that are gone, or are elsewhere. It reads only the snapshot.
void unmoved_check_places(struct unmoved *unmoved, const struct snapshot *snapshot);

// Chains with the same frames.
struct unmoved_group {
    uint64_t count;
    uint32_t innermost; // of one of them, in the snapshot
};

struct unmoved_groups {
    VECTOR_OF(struct unmoved_group);
};

// Appends them, the largest first. The snapshot is the one that was last checked.
void unmoved_group(const struct unmoved *unmoved, const struct snapshot *snapshot,
                   struct unmoved_groups *out);
