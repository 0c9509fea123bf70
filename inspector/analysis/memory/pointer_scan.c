#include "analysis/memory/pointer_scan.h"

#include <stdatomic.h>

#include "snapshot/scan.h"

enum {
    SOURCE_LIMIT = 200, // for one node: far more than the stale copies that a growing array leaves
    JOINED_GAP = 64 * KIB,
    BUCKET_SPANS = 4, // on average
};

// Spans with no long gap between them, and a table that leads from an address to the right one.
struct cluster {
    struct range range;
    unsigned shift;
    uint32_t *firsts; // for each bucket of addresses, and one more: the first span that ends in or
                      // after it
};

struct pass {
    const struct stacks *stacks;
    const struct span_vector *frames, *targets;
    struct {
        VECTOR_OF(struct cluster);
    } clusters;
    const struct heap *heap;
    _Atomic uint8_t *source_counts; // by node
    struct found_pointers *found;
};

static uint64_t span_end(const struct span *span)
{
    return span->start + span->size;
}

static void add_cluster(struct pass *pass, uint32_t first, uint32_t end)
{
    const struct span *spans = pass->targets->items;
    struct cluster cluster = {.range = {spans[first].start, span_end(&spans[end - 1])}};
    uint64_t size = cluster.range.end - cluster.range.start;
    while (size >> cluster.shift > (end - first) / BUCKET_SPANS && cluster.shift < 63)
        cluster.shift++;
    size_t bucket_count = (size >> cluster.shift) + 1;
    cluster.firsts = must_allocate(bucket_count + 1, sizeof(uint32_t));
    for (size_t bucket = 0; bucket < bucket_count; bucket++) {
        while (first + 1 < end &&
               span_end(&spans[first]) <= cluster.range.start + (bucket << cluster.shift))
            first++;
        cluster.firsts[bucket] = first;
    }
    cluster.firsts[bucket_count] = end - 1;
    vector_push(&pass->clusters, cluster);
}

static void index_targets(struct pass *pass)
{
    const struct span_vector *targets = pass->targets;
    for (uint32_t first = 0, end = 1; first < targets->count; end++) {
        if (end < targets->count &&
            targets->items[end].start - span_end(&targets->items[end - 1]) <= JOINED_GAP)
            continue;
        add_cluster(pass, first, end);
        first = end;
    }
}

static const struct span *target_at(const struct pass *pass, uint64_t address)
{
    const struct cluster *cluster = vector_floor(&pass->clusters, range.start, address);
    if (!cluster || address >= cluster->range.end)
        return NULL;
    const uint32_t *bucket = &cluster->firsts[(address - cluster->range.start) >> cluster->shift];
    const struct span *first = &pass->targets->items[bucket[0]];
    size_t below = count_up_to(first, bucket[1] - bucket[0] + 1, sizeof(*first), 0, address);
    return below > 0 && address < span_end(&first[below - 1]) ? &first[below - 1] : NULL;
}

static void add_source(struct pass *pass, struct worker_finds *finds, uint64_t source,
                       uint32_t node)
{
    // A lost update only lets one more be listed.
    uint8_t count = atomic_load_explicit(&pass->source_counts[node], memory_order_relaxed);
    if (count > SOURCE_LIMIT)
        return;
    atomic_store_explicit(&pass->source_counts[node], count + 1, memory_order_relaxed);
    if (count == SOURCE_LIMIT)
        vector_push(&finds->crowded, node);
    else
        vector_push(&finds->sources, (struct pointer_source){source, node});
}

static void add_edge(struct worker_finds *finds, struct edge edge)
{
    struct edge_vector *edges = &finds->edges;
    if (edge.from == edge.to ||
        (edges->count > 0 && memcmp(vector_last(edges), &edge, sizeof(edge)) == 0))
        return;
    vector_push(edges, edge);
}

static void visit(void *context, const struct scan_block *block)
{
    struct pass *pass = context;
    struct worker_finds *finds = &pass->found->workers[block->worker];
    const struct span *frames = pass->frames->items;
    size_t count = frames ? pass->frames->count : 0;
    size_t below = count_up_to(frames, count, sizeof(*frames), 0, block->address);
    size_t at = below > 0 ? below - 1 : 0;
    uint64_t missed = 0; // data often repeats a pointer
    for (size_t i = 0; i < block->hit_count; i++) {
        uint64_t source = block->address + (uint64_t)block->hits[i] * WORD_SIZE;
        uint64_t value = block->words[block->hits[i]];
        if (value == missed)
            continue;
        while (at < count && span_end(&frames[at]) <= source)
            at++;
        const struct span *frame = at < count && frames[at].start <= source ? &frames[at] : NULL;
        if (frame && value - frame->start < frame->size)
            continue;
        const struct span *target = target_at(pass, value);
        missed = target ? missed : value;
        if (!target || source - target->start < target->size)
            continue;
        if (frame)
            add_edge(finds, (struct edge){frame->node, target->node});
        else if (!stacks_dead_at(pass->stacks, source) &&
                 !heap_is_own_pointer(pass->heap, block->reader, source, value))
            add_source(pass, finds, source, target->node);
    }
}

void find_pointers(struct target *target, struct heap *heap, const struct stacks *stacks,
                   const struct span_vector *frames, const struct span_vector *targets,
                   size_t node_count, struct found_pointers *out)
{
    *out = (struct found_pointers){0};
    struct pass pass = {
        .heap = heap,
        .stacks = stacks,
        .frames = frames,
        .targets = targets,
        .source_counts = must_allocate(node_count, 1),
        .found = out,
    };
    heap_find_own_pointers(heap);
    index_targets(&pass);
    SCOPED(vector_deinit) struct range_vector values = {0};
    vector_each (cluster, &pass.clusters)
        vector_push(&values, cluster->range);
    scan_memory(target, &(struct scan){
                            .values = values.items,
                            .value_count = values.count,
                            .purpose = "looking for pointers to frames",
                            .visit = visit,
                            .context = &pass,
                        });
    vector_each (cluster, &pass.clusters)
        free(cluster->firsts);
    vector_deinit(&pass.clusters);
    free((void *)pass.source_counts);
}

void found_pointers_deinit(struct found_pointers *found)
{
    for (size_t worker = 0; worker < WORKER_LIMIT; worker++) {
        vector_deinit(&found->workers[worker].edges);
        vector_deinit(&found->workers[worker].sources);
        vector_deinit(&found->workers[worker].crowded);
    }
}
