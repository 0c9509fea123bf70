// Who awaits whom and who spawned whom. Siblings at the same point are one node, and their
// children are merged likewise, so every count is a total.
#pragma once

#include "analysis/edges.h"
#include "runtime/operations.h"
#include "snapshot/inspection.h"

enum {
    TREE_NAME_LIMIT = 3
};

// The tasks whose outermost frames a node stands for.
struct tree_tasks {
    const char *names[TREE_NAME_LIMIT]; // the first few distinct ones; untrusted
    size_t name_count;
    bool has_more_names;
    struct source_place spawned_at; // if it is the same for all
};

struct tree_node {
    const struct coroutine *sample;
    uint32_t parent; // the index of an earlier node, or NO_NODE
    uint32_t depth;  // 0 for a root; it counts nodes, not the levels that were left out
    uint32_t count;
    uint32_t spawned_count;  // those that its parent spawned, rather than awaits
    uint32_t inferred_count; // those that may be dead
    uint32_t levels_skipped; // between it and its parent, in a long chain with no branch
    bool is_last;            // among its siblings
    const char *broken_reason;
    const struct tree_tasks *tasks;     // or NULL
    uint32_t folded;                    // if not 0, it stands for that many nodes of libraries
    struct library_operation operation; // that they serve
};

// It lasts no longer than the snapshot that it was made from.
struct tree {
    struct {
        VECTOR_OF(struct tree_node);
    } nodes; // depth first, and the largest subtrees first
    struct arena arena;
};

// The target must be paused.
void tree_init(struct tree *tree, struct inspection *inspection, bool keeps_long_chains);
// Makes one node of the library nodes that hang together between the user's.
void tree_fold_libraries(struct tree *tree);
void tree_deinit(struct tree *tree);
