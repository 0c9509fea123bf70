// Directed graphs over small numbers.
#pragma once

#include "base/vector.h"

#define NO_NODE UINT32_MAX

struct node_vector {
    VECTOR_OF(uint32_t);
};

struct edge {
    uint32_t from, to;
};

struct edge_vector {
    VECTOR_OF(struct edge);
};

// The edges at each node, as linked lists of indexes that end with NO_NODE.
struct edge_lists {
    uint32_t *first; // by node
    uint32_t *next;  // by edge
};

// Lists each edge at the node that it leaves or, if `incoming`, at the one that it enters.
void edge_lists_init(struct edge_lists *lists, const struct edge_vector *edges, size_t node_count,
                     bool incoming);
void edge_lists_deinit(struct edge_lists *lists);

// An array of NO_NODE. Release with free().
uint32_t *allocate_no_nodes(size_t count);

// In disjoint sets, where each node leads to another of its set or to itself: the one that does so.
static inline uint32_t find_set(uint32_t *leaders, uint32_t node)
{
    while (leaders[node] != node) {
        leaders[node] = leaders[leaders[node]];
        node = leaders[node];
    }
    return node;
}
