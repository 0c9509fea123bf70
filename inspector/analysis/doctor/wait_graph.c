#include "analysis/doctor/wait_graph.h"

void wait_graph_init(struct wait_graph *graph, uint32_t node_count)
{
    *graph = (struct wait_graph){
        .node_count = node_count,
        .needs_only_one = must_allocate(node_count, sizeof(bool)),
    };
}

void wait_graph_deinit(struct wait_graph *graph)
{
    vector_deinit(&graph->edges);
    free(graph->needs_only_one);
}

// Lets every node go on that can, and returns for each how many it then still waits for.
static uint32_t *count_unmet_needs(const struct wait_graph *graph)
{
    uint32_t *needs = must_allocate(graph->node_count, sizeof(*needs));
    vector_each (edge, &graph->edges)
        needs[edge->from] = graph->needs_only_one[edge->from] ? 1 : needs[edge->from] + 1;

    SCOPED(edge_lists_deinit) struct edge_lists waiters;
    edge_lists_init(&waiters, &graph->edges, graph->node_count, true);
    SCOPED(vector_deinit) struct node_vector free_nodes = {0};
    for (uint32_t node = 0; node < graph->node_count; node++)
        if (needs[node] == 0)
            vector_push(&free_nodes, node);
    while (free_nodes.count > 0) {
        uint32_t node = free_nodes.items[--free_nodes.count];
        for (uint32_t edge = waiters.first[node]; edge != NO_NODE; edge = waiters.next[edge]) {
            uint32_t waiter = graph->edges.items[edge].from;
            if (needs[waiter] > 0 && --needs[waiter] == 0)
                vector_push(&free_nodes, waiter);
        }
    }
    return needs;
}

// Every stuck node has a next, so a walk ends on a cycle: a new one, or one that is known.
static void follow(struct wait_cycles *cycles, uint32_t start)
{
    uint32_t new_cycle = (uint32_t)cycles->starts.count, at = start;
    for (; cycles->cycle_of[at] == NO_NODE; at = cycles->next[at])
        cycles->cycle_of[at] = new_cycle;
    if (cycles->cycle_of[at] == new_cycle) {
        vector_push(&cycles->starts, at);
        return;
    }
    for (uint32_t node = start; node != at; node = cycles->next[node])
        cycles->cycle_of[node] = cycles->cycle_of[at];
}

void wait_cycles_init(struct wait_cycles *cycles, const struct wait_graph *graph)
{
    *cycles = (struct wait_cycles){
        .next = allocate_no_nodes(graph->node_count),
        .cycle_of = allocate_no_nodes(graph->node_count),
    };
    SCOPED_FREE uint32_t *needs = count_unmet_needs(graph);
    vector_each (edge, &graph->edges)
        if (needs[edge->from] > 0 && needs[edge->to] > 0 && cycles->next[edge->from] == NO_NODE)
            cycles->next[edge->from] = edge->to;
    for (uint32_t node = 0; node < graph->node_count; node++)
        if (cycles->next[node] != NO_NODE && cycles->cycle_of[node] == NO_NODE)
            follow(cycles, node);
}

void wait_cycles_deinit(struct wait_cycles *cycles)
{
    free(cycles->next);
    free(cycles->cycle_of);
    vector_deinit(&cycles->starts);
}
