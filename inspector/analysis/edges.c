#include "analysis/edges.h"

#include <string.h>

uint32_t *allocate_no_nodes(size_t count)
{
    return memset(must_allocate(count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

void edge_lists_init(struct edge_lists *lists, const struct edge_vector *edges, size_t node_count,
                     bool incoming)
{
    lists->first = allocate_no_nodes(node_count);
    lists->next = must_allocate(edges->count, sizeof(uint32_t));
    for (uint32_t i = 0; i < edges->count; i++) {
        uint32_t node = incoming ? edges->items[i].to : edges->items[i].from;
        lists->next[i] = lists->first[node];
        lists->first[node] = i;
    }
}

void edge_lists_deinit(struct edge_lists *lists)
{
    free(lists->first);
    free(lists->next);
}
