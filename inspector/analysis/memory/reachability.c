#include "analysis/memory/reachability.h"

#include "analysis/memory/disguised.h"
#include "analysis/memory/near_roots.h"
#include "analysis/waits/leaf_waits.h"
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
    const uint8_t *leaf_traits;
    struct span_vector frames; // those that lie in no other
    struct span_vector fresh;  // blocks whose pointers have not been looked for yet
    struct span_vector blocks; // all that have a node and no frame
    struct map holders;        // the nodes of blocks with no frame in them, by their start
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
        if (last && coroutine_start(coroutine) - last->start < last->size)
            join_trees(trees, i, last->node);
        else
            vector_push(frames,
                        (struct span){coroutine_start(coroutine), min_u64(size, UINT32_MAX), i});
    }
    uint8_t *marks = search->result->marks.items;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *coroutine = &snapshot->coroutines[i];
        trees[i] = find_set(trees, i);
        if (coroutine->state == COROUTINE_RUNNING || coroutine_is_stackful(coroutine))
            marks[trees[i]] |= NODE_REACHED;
        else if (coroutine->state == COROUTINE_SUSPENDED)
            marks[trees[i]] |= NODE_SUSPECT;
        if (snapshot_is_leaf(snapshot, i) && !(search->leaf_traits[i] & LEAF_SEALED))
            marks[trees[i]] |= NODE_OPEN;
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

static bool is_open(const struct search *search, uint32_t node)
{
    return (search->result->marks.items[node] & (NODE_SUSPECT | NODE_OPEN)) != NODE_SUSPECT;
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

// The node of a block with no frame in it.
static uint32_t node_of_holder(struct search *search, struct heap_block block)
{
    struct map_entry *entry = map_insert(&search->holders, block.start);
    if (!entry->number) {
        entry->number = search->result->marks.count;
        vector_push(&search->result->marks, 0);
        vector_push(&search->fresh,
                    (struct span){block.start, (uint32_t)block.size, (uint32_t)entry->number});
        vector_push(&search->blocks, *vector_last(&search->fresh));
    }
    return (uint32_t)entry->number;
}

// `frame` is the last that starts before the block ends, or NULL.
static void add_source(struct search *search, struct heap_block block, const struct span *frame,
                       uint32_t target)
{
    if (!frame || frame->start < block.start)
        add_pointer(search, node_of_holder(search, block), target);
    else if (is_open(search, frame->node))
        add_pointer(search, frame->node, target);
    // A task's record lies before its outermost frame. Its pointers to its own frames wake nothing.
    else if (frame->node != target)
        mark(search, target, NODE_REACHED);
}

// Settles the sources that are free memory or no small block, and keeps the rest.
static void sift_sources(struct search *search, struct source_vector *sources)
{
    struct heap_block block = {HEAP_UNKNOWN};
    size_t kept = 0;
    for (size_t i = 0; i < sources->count; i++) {
        struct pointer_source source = sources->items[i];
        progress_step("following pointers", i, sources->count);
        target_note(search->inspection->target,
                    (struct range){source.address, source.address + WORD_SIZE});
        if (is_reached(search, source.node))
            continue;
        if (source.address - block.start >= block.size)
            block = heap_block_at(search->inspection->heap, source.address);
        if (block.status == HEAP_ALLOCATED && block.size <= OWNED_BLOCK_LIMIT)
            sources->items[kept++] =
                (struct pointer_source){block.start, source.node, (uint32_t)block.size};
        else if (block.status != HEAP_FREE)
            mark(search, source.node, NODE_REACHED);
    }
    sources->count = kept;
}

static void add_sources(struct search *search, const struct source_vector *blocks)
{
    const struct span *next = search->frames.items, *end = next + search->frames.count;
    vector_each (source, blocks) {
        while (next < end && next->start < source->address + source->block_size)
            next++;
        if (!is_reached(search, source->node))
            add_source(search,
                       (struct heap_block){HEAP_ALLOCATED, source->address, source->block_size},
                       next > search->frames.items ? next - 1 : NULL, source->node);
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
    find_pointers(search->inspection->target, search->inspection->heap, stacks, &search->frames,
                  targets, search->result->marks.count, &found);
    for (size_t worker = 0; worker < WORKER_LIMIT; worker++) {
        vector_each (node, &found.workers[worker].crowded)
            mark(search, *node, NODE_REACHED);
        sift_sources(search, &found.workers[worker].sources);
    }
    for (size_t worker = 0; worker < WORKER_LIMIT; worker++) {
        add_sources(search, &found.workers[worker].sources);
        vector_each (edge, &found.workers[worker].edges)
            add_pointer(search, edge->from, edge->to);
    }
    reachability_spread(search->result);
}

static void share_block(struct search *search, uint32_t a, uint32_t b)
{
    if (a == b)
        return;
    vector_push(&search->result->edges, (struct edge){a, b});
    vector_push(&search->result->edges, (struct edge){b, a});
}

// A frame may lie behind a header, or in a larger object, that is all the program points to. So
// each frame's span becomes its whole block, and frames that share one stand or fall together.
static void widen_frames(struct search *search)
{
    struct span *frames = search->frames.items;
    size_t kept = 0;
    for (size_t i = 0; i < search->frames.count; i++) {
        struct span frame = frames[i];
        if (kept > 0 && frame.start - frames[kept - 1].start < frames[kept - 1].size) {
            share_block(search, frames[kept - 1].node, frame.node);
            continue;
        }
        if (!is_reached(search, frame.node)) {
            struct heap_block block = heap_block_at(search->inspection->heap, frame.start);
            if (block.status != HEAP_ALLOCATED || block.start > frame.start ||
                block.size > min_u64((uint64_t)frame.size + OWNED_BLOCK_LIMIT, UINT32_MAX)) {
                mark(search, frame.node, NODE_REACHED | NODE_UNJUDGED);
            } else if (is_open(search, frame.node)) {
                frame = (struct span){block.start, (uint32_t)block.size, frame.node};
                for (; kept > 0 && frames[kept - 1].start >= block.start; kept--)
                    share_block(search, frames[kept - 1].node, frame.node);
                vector_push(&search->fresh, frame);
            }
        }
        frames[kept++] = frame;
    }
    search->frames.count = kept;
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
    vector_deinit(out);
    *out = search->fresh;
    search->fresh = (struct span_vector){0};
    size_t kept = 0, sorted = 0;
    for (size_t i = 0; i < out->count; i++) {
        if (is_reached(search, out->items[i].node))
            continue;
        sorted += sorted == kept && (kept == 0 || out->items[kept - 1].start < out->items[i].start);
        out->items[kept++] = out->items[i];
    }
    out->count = kept;
    if (sorted < kept)
        vector_sort(out, compare_leading_u64);
}

// A block that nothing points to is not the chain's own. It may be held in a way that cannot be
// seen: by the kernel, or through a pointer with a tag in its high bits.
static void trust_unowned(struct search *search)
{
    uint8_t *marks = search->result->marks.items;
    for (size_t node = 0; node < search->result->marks.count; node++)
        if (!(marks[node] & (NODE_SUSPECT | NODE_POINTED)))
            marks[node] |= NODE_REACHED;
    reachability_spread(search->result);
}

static void reach(void *search, uint32_t node)
{
    mark(search, node, NODE_REACHED);
}

static void search_backwards(struct search *search, const struct stacks *stacks,
                             const struct address_vector *roots)
{
    find_frames_near_roots(search->inspection, stacks, &search->frames, reach, search);
    if (!has_suspects(search))
        return;
    SCOPED(vector_deinit) struct span_vector targets = {0};
    vector_each (frame, &search->frames)
        if (!is_reached(search, frame->node))
            vector_push(&targets, *frame);
    find_pointers_to(search, &targets, stacks, roots);
    if (!has_suspects(search))
        return;
    widen_frames(search);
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

// This pass is slower than the others, so it comes last, and only if anything would be lost.
static void search_for_disguised(struct search *search, const struct stacks *stacks)
{
    SCOPED(vector_deinit) struct span_vector unreached = {0};
    vector_each (frame, &search->frames)
        if (!is_reached(search, frame->node))
            vector_push(&unreached, *frame);
    vector_each (block, &search->blocks)
        if (!is_reached(search, block->node))
            vector_push(&unreached, *block);
    vector_sort(&unreached, compare_leading_u64);
    SCOPED(vector_deinit) struct source_vector sources = {0};
    find_disguised_pointers(search->inspection->target, &unreached, &sources);
    vector_each (source, &sources) {
        const struct span *span = vector_floor(&unreached, start, source->address);
        if (span && source->address - span->start < span->size)
            add_pointer(search, span->node, source->node);
        else if (!stacks_dead_at(stacks, source->address) &&
                 heap_block_at(search->inspection->heap, source->address).status != HEAP_FREE)
            mark(search, source->node, NODE_REACHED);
    }
    reachability_spread(search->result);
}

void reachability_init(struct reachability *reachability, struct inspection *inspection,
                       const struct stacks *stacks, const struct address_vector *roots,
                       const uint8_t *leaf_traits)
{
    struct search search = {reachability, inspection, inspection_snapshot(inspection), leaf_traits};
    uint32_t count = search.snapshot->count;
    *reachability = (struct reachability){.marks = {must_allocate(count, 1), count, count}};
    gather_trees(&search);
    if (has_suspects(&search))
        search_backwards(&search, stacks, roots);
    if (has_suspects(&search))
        search_for_disguised(&search, stacks);
    vector_deinit(&search.blocks);
    vector_deinit(&search.frames);
    vector_deinit(&search.fresh);
    map_deinit(&search.holders);
}

void reachability_deinit(struct reachability *reachability)
{
    free(reachability->tree_of);
    vector_deinit(&reachability->marks);
    vector_deinit(&reachability->edges);
}
