// What the innermost coroutine of each chain waits for, read once and kept small.
#pragma once

#include "analysis/edges.h"
#include "analysis/waits/holders.h"

enum leaf_trait {
    LEAF_DEPENDS = 1 << 0,         // on other chains, with no timeout
    LEAF_NEEDS_ONLY_ONE = 1 << 1,  // of those
    LEAF_WAITS_IN_MEMORY = 1 << 2, // and not for the kernel
    LEAF_SEALED = 1 << 3, // only code with a pointer into the chain's own frames can wake it
    LEAF_HOLDER_BY_GUARD = 1 << 4, // the lock itself names nobody
    LEAF_MAY_SHARE = 1 << 5,       // nothing shows that the lock has only one holder at a time
    LEAF_COUNTS = 1 << 6,          // it is a semaphore, which anyone may release
};

// Nodes are the snapshot's indexes and, after those, the target's threads.
struct leaf_waits {
    uint8_t *traits; // for each coroutine; 0 unless it is a leaf
    // From a leaf to a frame of each chain that it depends on. A wait for a mutex whose holder has
    // ended is as hopeless as a wait for itself, and is given as one. A thread stands for its first
    // fiber.
    struct edge_vector dependencies;
    struct holder_vector holders; // of the locks that name nobody
    struct map fiber_waits;       // by node: a `struct wait` that no model knows of
    struct arena arena;
};

void leaf_waits_init(struct leaf_waits *waits, struct forecaster *forecaster);
void leaf_waits_deinit(struct leaf_waits *waits);
