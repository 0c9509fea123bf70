// Which trees of coroutines the program can still reach. The search runs backwards: it looks for
// pointers to frames, then for pointers to the heap blocks that hold those, and so on. So a block
// that only the chain itself points to, such as its own list of waiters, does not keep it alive.
// Every doubt counts as a way to reach it.
#pragma once

#include "analysis/edges.h"
#include "analysis/threads/stacks.h"
#include "base/map.h"

enum node_mark {
    NODE_SUSPECT = 1 << 0,  // a tree with a suspended frame: the search ends when all are reached
    NODE_REACHED = 1 << 1,  // from a register, a live stack or memory that is no heap block
    NODE_POINTED = 1 << 2,  // by another node
    NODE_UNJUDGED = 1 << 3, // reached only in that it is not in malloc's memory
    NODE_OPEN = 1 << 4,     // has a leaf that is not sealed, so a frame's block leads to it too
};

// A tree's node is the index of one of its frames; the nodes of heap blocks follow those.
struct reachability {
    uint32_t *tree_of; // for each coroutine. Frames that await or contain each other share a tree.
    struct {
        VECTOR_OF(uint8_t);
    } marks;
    struct edge_vector edges; // from the node that holds a pointer
};

// `roots` are pointers that are held outside memory. For the traits, see leaf_waits.h.
void reachability_init(struct reachability *reachability, struct inspection *inspection,
                       const struct stacks *stacks, const struct address_vector *roots,
                       const uint8_t *leaf_traits);
void reachability_deinit(struct reachability *reachability);

// After more nodes were marked as reached: marks all that they lead to.
void reachability_spread(struct reachability *reachability);
