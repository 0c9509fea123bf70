// One pass over memory for the pointers into some frames or blocks, interior ones too.
#pragma once

#include "analysis/edges.h"
#include "analysis/threads/stacks.h"
#include "base/parallel.h"

// Memory that belongs to a node of a graph.
struct span {
    uint64_t start;
    uint32_t size, node;
};

// Sorted and disjoint.
struct span_vector {
    VECTOR_OF(struct span);
};

struct pointer_source {
    uint64_t address;    // where the pointer is
    uint32_t node;       // what it points into
    uint32_t block_size; // for the caller to use
};

struct source_vector {
    VECTOR_OF(struct pointer_source);
};

struct found_pointers {
    struct worker_finds {
        _Alignas(64) struct edge_vector edges; // pointers in the frames of another node
        struct source_vector sources;          // pointers outside all frames, by address
        struct node_vector crowded;            // nodes with too many of those to list
    } workers[WORKER_LIMIT];
};

// Pointers in dead parts of stacks, and those that are malloc's own, are left out.
void find_pointers(struct target *target, struct heap *heap, const struct stacks *stacks,
                   const struct span_vector *frames, const struct span_vector *targets,
                   size_t node_count, struct found_pointers *out);
void found_pointers_deinit(struct found_pointers *found);
