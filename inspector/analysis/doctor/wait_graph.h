// Who cannot go on until whom does, and the cycles in that. Nodes are small numbers.
#pragma once

#include "analysis/edges.h"

struct wait_graph {
    uint32_t node_count;
    struct edge_vector edges; // from the one that waits
    bool *needs_only_one;     // for each node: any of those it waits for will do, not only all
};

void wait_graph_init(struct wait_graph *graph, uint32_t node_count);
void wait_graph_deinit(struct wait_graph *graph);

struct wait_cycles {
    // For each node that can never go on, one such node that it waits for; else NO_NODE.
    uint32_t *next;
    uint32_t *cycle_of;        // for each such node, the index of the cycle that `next` leads to
    struct node_vector starts; // one node on each cycle
};

// Takes time in step with the size of the graph.
void wait_cycles_init(struct wait_cycles *cycles, const struct wait_graph *graph);
void wait_cycles_deinit(struct wait_cycles *cycles);
