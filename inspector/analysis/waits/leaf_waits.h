// What the innermost coroutine of each chain waits for, read once and kept small.
#pragma once

#include "analysis/edges.h"
#include "snapshot/snapshot.h"

enum leaf_trait {
    LEAF_DEPENDS = 1 << 0,         // on other chains, with no timeout
    LEAF_NEEDS_ONLY_ONE = 1 << 1,  // of those
    LEAF_WAITS_IN_MEMORY = 1 << 2, // and not for the kernel
    LEAF_SEALED = 1 << 3, // only code with a pointer into the chain's own frames can wake it
};

struct leaf_waits {
    uint8_t *traits; // for each coroutine; 0 unless it is a leaf
    // From a leaf to the outermost frame of each chain that it depends on. A wait for a mutex whose
    // holder has ended is as hopeless as a wait for itself, and is given as one.
    struct edge_vector dependencies;
};

void leaf_waits_init(struct leaf_waits *waits, const struct snapshot *snapshot);
void leaf_waits_deinit(struct leaf_waits *waits);
