// Which of a tree's nodes are a library's plumbing, and fold into one?
#include "analysis/summary/tree.h"

struct folding {
    bool has_user_above, has_user_below;
    uint32_t new_index;
};

// Whatever sets a node apart keeps it on a line of its own.
static bool joins_parent(const struct tree_node *node, const struct tree_node *parent,
                         const struct folding *folding)
{
    return node->spawned_count == 0 && !node->tasks && !node->broken_reason &&
           node->levels_skipped == 0 && node->inferred_count == 0 &&
           !(node->sample->flags & COROUTINE_LINKS_INFERRED) &&
           (folding->has_user_below ||
            (node == parent + 1 && node->is_last && node->count == parent->count));
}

static void find_users(const struct tree *tree, struct folding *foldings)
{
    const struct tree_node *nodes = tree->nodes.items;
    for (size_t i = 0; i < tree->nodes.count; i++)
        if (nodes[i].parent != NO_NODE)
            foldings[i].has_user_above = foldings[nodes[i].parent].has_user_above ||
                                         !point_library(nodes[nodes[i].parent].sample->point);
    for (size_t i = tree->nodes.count; i-- > 0;)
        if (nodes[i].parent != NO_NODE)
            foldings[nodes[i].parent].has_user_below |=
                foldings[i].has_user_below || !point_library(nodes[i].sample->point);
}

static void mark_last_children(struct tree *tree)
{
    SCOPED_FREE bool *has_child = must_allocate(tree->nodes.count, sizeof(*has_child));
    for (size_t i = tree->nodes.count; i-- > 0;) {
        struct tree_node *node = &tree->nodes.items[i];
        if (node->parent == NO_NODE)
            continue;
        node->is_last = !has_child[node->parent];
        has_child[node->parent] = true;
    }
}

void tree_fold_libraries(struct tree *tree)
{
    SCOPED_FREE struct folding *foldings = must_allocate(tree->nodes.count, sizeof(*foldings));
    find_users(tree, foldings);
    struct tree folded = {.arena = tree->arena};
    folded.nodes.items = must_allocate(tree->nodes.count, sizeof(*folded.nodes.items));
    folded.nodes.capacity = tree->nodes.count;
    for (uint32_t i = 0; i < tree->nodes.count; i++) {
        const struct tree_node *node = &tree->nodes.items[i];
        struct folding *folding = &foldings[i];
        struct tree_node copy = *node;
        copy.operation = point_operation(node->sample->point);
        copy.folded =
            copy.operation.library && (folding->has_user_above || folding->has_user_below);
        if (node->parent != NO_NODE) {
            folding->new_index = copy.parent = foldings[node->parent].new_index;
            struct tree_node *head = &folded.nodes.items[copy.parent];
            copy.depth = head->depth + 1;
            if (copy.folded && head->folded &&
                joins_parent(node, &tree->nodes.items[node->parent], folding)) {
                struct library_run run = {0};
                library_run_add(&run, copy.operation);
                library_run_add(&run, head->operation);
                head->operation = library_run_operation(&run, folding->has_user_above);
                head->folded++;
                continue;
            }
        }
        folding->new_index = (uint32_t)folded.nodes.count;
        vector_push(&folded.nodes, copy);
    }
    vector_deinit(&tree->nodes);
    *tree = folded;
    mark_last_children(tree);
}
