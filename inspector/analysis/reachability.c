#include "analysis/reachability.h"

#include "analysis/pointer_scan.h"
#include "base/progress.h"

enum {
    // Each round scans all memory. A large healthy program gets few, since it has many blocks.
    ROUND_LIMIT = 6,
    CROWDED_ROUND_LIMIT = 3,
    CROWD = 20000,
    // A larger block is taken to be the program's, not one chain's.
    OWNED_BLOCK_LIMIT = 256 * KIB,
};

struct search {
    struct reachability *result;
    struct inspection *inspection;
    const struct snapshot *snapshot;
    struct span_vector frames;      // those that lie in no other
    struct span_vector fresh;       // blocks whose pointers have not been looked for yet
    struct map block_nodes;         // by the block's start
    struct node_vector bare_blocks; // those with no frame inside
};

static void join_trees(uint32_t *trees, uint32_t a, uint32_t b)
{
    a = find_set(trees, a);
    trees[a] = find_set(trees, b);
}

static void gather_trees(struct search *search)
{
    const struct snapshot *snapshot = search->snapshot;
    uint32_t *trees = search->result->tree_of = snapshot_roots(snapshot);
    SCOPED(vector_deinit) struct address_vector awaiters = {0};
    struct span_vector *frames = &search->frames;
    vector_reserve(frames, snapshot->count);
    for (uint32_t i = 0; i < snapshot->count; i++) {
        awaiters.count = 0;
        if (snapshot->marks[i] & SNAPSHOT_MORE_PARENTS)
            snapshot_awaiters(snapshot, i, &awaiters);
        vector_each (address, &awaiters)
            join_trees(trees, i, snapshot_find(snapshot, *address));

        const struct coroutine *coroutine = &snapshot->coroutines[i];
        // A fiber's stack is memory like any other.
        if (coroutine_is_stackful(coroutine))
            continue;
        uint64_t size = max_u64(coroutine->point->type->size, 2 * WORD_SIZE);
        struct span *last = frames->count > 0 ? vector_last(frames) : NULL;
        if (last && coroutine->address - last->start < last->size)
            join_trees(trees, i, last->node);
        else
            vector_push(frames, (struct span){coroutine->address, min_u64(size, UINT32_MAX), i});
    }
    uint8_t *marks = search->result->marks.items;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *coroutine = &snapshot->coroutines[i];
        trees[i] = find_set(trees, i);
        if (coroutine->state == COROUTINE_RUNNING || coroutine_is_stackful(coroutine))
            marks[trees[i]] |= NODE_REACHED;
        else if (coroutine->state == COROUTINE_SUSPENDED)
            marks[trees[i]] |= NODE_SUSPECT;
    }
    vector_each (frame, frames)
        frame->node = trees[frame->node];
}

void reachability_spread(struct reachability *reachability)
{
    if (reachability->edges.count == 0)
        return;
    uint8_t *marks = reachability->marks.items;
    SCOPED(edge_lists_deinit) struct edge_lists lists;
    edge_lists_init(&lists, &reachability->edges, reachability->marks.count, false);
    SCOPED(vector_deinit) struct node_vector pending = {0};
    for (uint32_t node = 0; node < reachability->marks.count; node++)
        if (marks[node] & NODE_REACHED && lists.first[node] != NO_NODE)
            vector_push(&pending, node);
    while (pending.count > 0) {
        uint32_t node = pending.items[--pending.count];
        for (uint32_t edge = lists.first[node]; edge != NO_NODE; edge = lists.next[edge]) {
            uint32_t to = reachability->edges.items[edge].to;
            if (!(marks[to] & NODE_REACHED))
                vector_push(&pending, to);
            marks[to] |= NODE_REACHED;
        }
    }
}

static bool is_reached(const struct search *search, uint32_t node)
{
    return search->result->marks.items[node] & NODE_REACHED;
}

static void mark(struct search *search, uint32_t node, uint8_t marks)
{
    search->result->marks.items[node] |= marks;
}

static void add_pointer(struct search *search, uint32_t from, uint32_t to)
{
    if (from == to || is_reached(search, to))
        return;
    mark(search, to, NODE_POINTED | (is_reached(search, from) ? NODE_REACHED : 0));
    vector_push(&search->result->edges, (struct edge){from, to});
}

// Whoever has any pointer into a block can find the frames in it, and the other way round.
static uint32_t node_of_block(struct search *search, struct heap_block block)
{
    struct map_entry *entry = map_insert(&search->block_nodes, block.start);
    if (entry->number)
        return (uint32_t)entry->number;
    struct reachability *result = search->result;
    uint32_t node = (uint32_t)(entry->number = result->marks.count);
    vector_push(&result->marks, 0);
    vector_push(&search->fresh, (struct span){block.start, (uint32_t)block.size, node});

    const struct span_vector *frames = &search->frames;
    size_t first =
        count_up_to(frames->items, frames->count, sizeof(struct span), 0, block.start - 1);
    size_t end = first;
    for (; end < frames->count && frames->items[end].start < block.start + block.size; end++) {
        vector_push(&result->edges, (struct edge){node, frames->items[end].node});
        vector_push(&result->edges, (struct edge){frames->items[end].node, node});
    }
    if (end == first)
        vector_push(&search->bare_blocks, node);
    return node;
}

static void resolve_sources(struct search *search, const struct source_vector *sources)
{
    struct heap_block block = {HEAP_UNKNOWN};
    vector_each (source, sources) {
        progress_step("following pointers", (uint64_t)(source - sources->items), sources->count);
        if (is_reached(search, source->node))
            continue;
        if (source->address - block.start >= block.size)
            block = heap_block_at(search->inspection->heap, source->address);
        if (block.status == HEAP_ALLOCATED && block.size <= OWNED_BLOCK_LIMIT)
            add_pointer(search, node_of_block(search, block), source->node);
        else if (block.status != HEAP_FREE)
            mark(search, source->node, NODE_REACHED);
    }
}

static void find_pointers_to(struct search *search, const struct span_vector *targets,
                             const struct stacks *stacks, const struct address_vector *roots)
{
    vector_each (root, roots) {
        const struct span *target = vector_floor(targets, start, *root);
        if (target && *root - target->start < target->size)
            mark(search, target->node, NODE_REACHED);
    }
    SCOPED(found_pointers_deinit) struct found_pointers found;
    find_pointers(search->inspection->target, stacks, &search->frames, targets,
                  search->result->marks.count, &found);
    for (size_t worker = 0; worker < WORKER_LIMIT; worker++)
        vector_each (node, &found.workers[worker].crowded)
            mark(search, *node, NODE_REACHED);
    for (size_t worker = 0; worker < WORKER_LIMIT; worker++)
        resolve_sources(search, &found.workers[worker].sources);
    for (size_t worker = 0; worker < WORKER_LIMIT; worker++)
        vector_each (edge, &found.workers[worker].edges)
            add_pointer(search, edge->from, edge->to);
    reachability_spread(search->result);
}

// A frame may lie behind a header, or in a larger object, that is all the program points to.
static void widen_frames(struct search *search)
{
    vector_each (frame, &search->frames) {
        if (is_reached(search, frame->node))
            continue;
        struct heap_block block = heap_block_at(search->inspection->heap, frame->start);
        if (block.status != HEAP_ALLOCATED ||
            block.size > min_u64((uint64_t)frame->size + OWNED_BLOCK_LIMIT, UINT32_MAX))
            mark(search, frame->node, NODE_REACHED | NODE_UNJUDGED);
        else
            node_of_block(search, block);
    }
    reachability_spread(search->result);
}

static bool has_suspects(const struct search *search)
{
    const uint8_t *marks = search->result->marks.items;
    for (uint32_t node = 0; node < search->snapshot->count; node++)
        if ((marks[node] & (NODE_SUSPECT | NODE_REACHED)) == NODE_SUSPECT)
            return true;
    return false;
}

static void take_fresh_blocks(struct search *search, struct span_vector *out)
{
    out->count = 0;
    vector_each (block, &search->fresh)
        if (!is_reached(search, block->node))
            vector_push(out, *block);
    search->fresh.count = 0;
    vector_sort(out, compare_leading_u64);
}

// A block that nothing points to is not the chain's own. It may be held in a way that cannot be
// seen: by the kernel, or through a pointer with a tag in its high bits.
static void trust_unowned(struct search *search)
{
    uint8_t *marks = search->result->marks.items;
    vector_each (node, &search->bare_blocks)
        if (!(marks[*node] & NODE_POINTED))
            marks[*node] |= NODE_REACHED;
    for (uint32_t node = 0; node < search->snapshot->count; node++)
        if (!(marks[node] & (NODE_SUSPECT | NODE_POINTED)))
            marks[node] |= NODE_REACHED;
    reachability_spread(search->result);
}

static void search_backwards(struct search *search, const struct stacks *stacks,
                             const struct address_vector *roots)
{
    find_pointers_to(search, &search->frames, stacks, roots);
    if (!has_suspects(search))
        return;
    widen_frames(search);
    SCOPED(vector_deinit) struct span_vector targets = {0};
    for (unsigned round = 1; has_suspects(search); round++) {
        take_fresh_blocks(search, &targets);
        if (targets.count == 0 ||
            round >= (targets.count > CROWD ? CROWDED_ROUND_LIMIT : ROUND_LIMIT)) {
            vector_each (block, &targets)
                mark(search, block->node, NODE_REACHED);
            trust_unowned(search);
            return;
        }
        find_pointers_to(search, &targets, stacks, roots);
    }
}

void reachability_init(struct reachability *reachability, struct inspection *inspection,
                       const struct stacks *stacks, const struct address_vector *roots)
{
    struct search search = {reachability, inspection, inspection_snapshot(inspection)};
    uint32_t count = search.snapshot->count;
    *reachability = (struct reachability){.marks = {must_allocate(count, 1), count, count}};
    gather_trees(&search);
    if (has_suspects(&search))
        search_backwards(&search, stacks, roots);
    vector_deinit(&search.frames);
    vector_deinit(&search.fresh);
    vector_deinit(&search.bare_blocks);
    map_deinit(&search.block_nodes);
}

void reachability_deinit(struct reachability *reachability)
{
    free(reachability->tree_of);
    vector_deinit(&reachability->marks);
    vector_deinit(&reachability->edges);
}
