// Which objects point to which? An object is a block of the heap, a frame, or a block with a frame
// in it. Any aligned word whose value lies in an object counts as a pointer to it.
#pragma once

#include "analysis/threads/stacks.h"

struct heap_graph {
    struct inspection *inspection;
    const struct snapshot *snapshot;
    struct stacks stacks;
    struct {
        VECTOR_OF(struct pointer_run);
    } runs;                   // all the pointers, by where they lie
    struct heap_block recent; // the last that was looked up
};

// Scans all memory. If a live process was searched only in part, it runs on from here, and the
// graph is of no single instant.
void heap_graph_init(struct heap_graph *graph, struct inspection *inspection);
void heap_graph_deinit(struct heap_graph *graph);

struct heap_object {
    struct range range;
    uint32_t frame; // the outermost that it is, or holds; else NO_COROUTINE
};

// False if the address is in none.
bool heap_graph_object_at(struct heap_graph *graph, uint64_t address, struct heap_object *out);

struct pointer {
    uint64_t source, value;
};

struct pointer_vector {
    VECTOR_OF(struct pointer);
};

// Appends the pointers that lead out of an object.
void heap_graph_pointers_of(struct heap_graph *graph, struct heap_object object,
                            struct pointer_vector *out);

// Appends those that lie in no object: in globals, live stacks and memory of unknown use.
void heap_graph_roots(struct heap_graph *graph, struct pointer_vector *out);
