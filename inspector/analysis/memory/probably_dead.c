#include "analysis/memory/probably_dead.h"

#include "analysis/memory/pointer_scan.h"
#include "analysis/threads/kernel_pointers.h"

enum {
    DEQUE_CHUNK = 512,      // in libstdc++
    VECTOR_SLACK = 4 * KIB, // that an allocator adds to a large request
    SLOT_SLACK = 512,       // by which a pool of slots of one size may exceed a frame
};

struct search {
    struct inspection *inspection;
    const struct snapshot *snapshot;
    uint32_t *roots;
    bool *is_reached;          // by the outermost frame of each chain
    struct span_vector frames; // of the chains that are in doubt
    struct map second_words;   // of those frames
    struct map pools;          // their globals, and their blocks whose own pointer has been met
    struct range_vector pool_memory;
};

static bool may_be_dead(const struct coroutine *coroutine)
{
    if (!(coroutine->flags & COROUTINE_STATE_INFERRED) || coroutine->state == COROUTINE_RUNNING ||
        coroutine_is_stackful(coroutine) || !coroutine_model(coroutine)->ops->confirm)
        return false;
    // The doubt may be only whether it has started.
    struct coroutine copy = *coroutine;
    copy.flags ^= COROUTINE_STATE_INFERRED | COROUTINE_UNCONFIRMED;
    return coroutine->state != COROUTINE_UNSTARTED ||
           (coroutine_confirm(&copy) && copy.flags & COROUTINE_STATE_INFERRED);
}

// A pool keeps its spare frames in a global array, or in a block that a global points into.
static void add_pool(struct search *search, uint64_t global)
{
    struct inspection *inspection = search->inspection;
    if (!global || !map_add(&search->pools, global))
        return;
    const struct symbol *symbol = debuginfo_symbol_at(inspection->debuginfo, global);
    vector_push(&search->pool_memory,
                symbol && global - symbol->address < symbol->size
                    ? (struct range){symbol->address, symbol->address + symbol->size}
                    : (struct range){global, global + WORD_SIZE});
    uint64_t pointer;
    if (!target_read_word(inspection->target, global, &pointer) ||
        snapshot_find_holder(search->snapshot, pointer) != NO_COROUTINE)
        return;
    // It may point just past the end of an array.
    struct heap_block block = heap_block_at(inspection->heap, pointer);
    if (block.status != HEAP_ALLOCATED || pointer < block.start)
        block = heap_block_at(inspection->heap, pointer - 1);
    if (block.status == HEAP_ALLOCATED)
        vector_push(&search->pool_memory, (struct range){block.start, block.start + block.size});
}

static void gather_frames(struct search *search)
{
    const struct snapshot *snapshot = search->snapshot;
    for (uint32_t i = 0; i < snapshot->count; i++)
        search->is_reached[search->roots[i]] |= !may_be_dead(&snapshot->coroutines[i]);
    struct span_vector *frames = &search->frames;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *coroutine = &snapshot->coroutines[i];
        uint64_t start = coroutine_start(coroutine), word;
        struct span *last = frames->count > 0 ? vector_last(frames) : NULL;
        if (search->is_reached[search->roots[i]])
            continue;
        if (last && start - last->start < last->size) {
            // A frame inside another stands or falls with it. One that overlaps it cuts it short.
            if (coroutine->flags & COROUTINE_EMBEDDED)
                continue;
            last->size = start - last->start;
        }
        uint64_t size = max_u64(coroutine->point->type->size, 2 * WORD_SIZE);
        vector_push(frames, (struct span){start, min_u64(size, UINT32_MAX), search->roots[i]});
        if (target_read_word(search->inspection->target, start + WORD_SIZE, &word))
            map_add(&search->second_words, word);
        add_pool(search, coroutine->point->type->pool);
    }
}

// Whether a word is part of a list of spare frames: a pool's own, or one that runs through the
// first words of frames that were freed.
static bool is_in_free_list(struct search *search, uint64_t source)
{
    vector_each (memory, &search->pool_memory)
        if (range_holds(*memory, source))
            return true;
    uint64_t after;
    return target_read_word(search->inspection->target, source + WORD_SIZE, &after) &&
           map_find(&search->second_words, after);
}

// The part of a block that is in use, if the word at `holder`, which points to its start, is the
// beginning of a std::vector or belongs to an end of a std::deque. Otherwise the whole block.
static struct range used_part(struct target *target, uint64_t holder, struct range block)
{
    struct iterator {
        uint64_t current, first, last, node;
    } ends[3]; // the one before, this one, and the one after
    if (!target_read(target, holder - sizeof(*ends) - WORD_SIZE, ends, sizeof(ends)))
        return block;
    struct iterator own = ends[1];
    if (own.last == own.first + DEQUE_CHUNK && own.current - own.first < DEQUE_CHUNK) {
        if (ends[2].last == ends[2].first + DEQUE_CHUNK && ends[2].node >= own.node)
            return (struct range){own.current, block.end};
        if (ends[0].last == ends[0].first + DEQUE_CHUNK && ends[0].node <= own.node)
            return (struct range){block.start, own.current};
    }
    // An iterator that stands at the start of its chunk looks like an empty vector, but for its
    // node.
    uint64_t end = own.last, capacity_end = own.node, chunk;
    if (target_read_word(target, ends[2].current, &chunk) && chunk == block.start &&
        capacity_end == chunk + DEQUE_CHUNK)
        return block;
    bool is_vector = block.start <= end && end <= capacity_end && capacity_end <= block.end &&
                     block.end - capacity_end <= (block.end - block.start) / 2 + VECTOR_SLACK &&
                     capacity_end > block.start;
    return is_vector ? (struct range){block.start, end} : block;
}

// A container keeps the handles that it has given up, beyond its ends.
static void reach_from_blocks(struct search *search, const struct source_vector *sources)
{
    struct inspection *inspection = search->inspection;
    SCOPED(map_deinit) struct map places = {0};
    SCOPED(vector_deinit) struct range_vector used = {0};
    SCOPED(vector_deinit) struct address_vector starts = {0}, holders = {0};
    vector_each (source, sources) {
        struct heap_block block = heap_block_at(inspection->heap, source->address);
        if (!search->is_reached[source->node] && map_add(&places, block.start)) {
            map_find(&places, block.start)->number = used.count;
            vector_push(&used, (struct range){block.start, block.start + block.size});
            vector_push(&starts, block.start);
        }
    }
    if (starts.count == 0)
        return;
    vector_sort(&starts, compare_leading_u64);
    inspection->finder.holders(&inspection->finder, &starts, &holders);
    vector_each (holder, &holders) {
        uint64_t start;
        const struct map_entry *place =
            target_read_word(inspection->target, *holder, &start) ? map_find(&places, start) : NULL;
        if (!place || libc_is_dead_stack(inspection->libc, *holder) ||
            heap_block_at(inspection->heap, *holder).status == HEAP_FREE)
            continue;
        struct range *known = &used.items[place->number];
        struct range part =
            used_part(inspection->target, *holder,
                      (struct range){start, start + heap_block_at(inspection->heap, start).size});
        *known = (struct range){max_u64(known->start, part.start), min_u64(known->end, part.end)};
    }
    vector_each (source, sources) {
        const struct map_entry *place =
            map_find(&places, heap_block_at(inspection->heap, source->address).start);
        if (place && range_holds(used.items[place->number], source->address))
            search->is_reached[source->node] = true;
    }
}

static void reach_from_values(struct search *search, const struct address_vector *values)
{
    vector_each (value, values) {
        const struct span *frame = vector_floor(&search->frames, start, *value);
        if (frame && *value - frame->start < frame->size)
            search->is_reached[frame->node] = true;
    }
}

static void spread(struct search *search, const struct edge_vector *edges)
{
    SCOPED(edge_lists_deinit) struct edge_lists lists;
    edge_lists_init(&lists, edges, search->snapshot->count, false);
    SCOPED(vector_deinit) struct node_vector pending = {0};
    vector_each (frame, &search->frames)
        if (search->is_reached[frame->node])
            vector_push(&pending, frame->node);
    while (pending.count > 0) {
        uint32_t node = pending.items[--pending.count];
        for (uint32_t edge = lists.first[node]; edge != NO_NODE; edge = lists.next[edge]) {
            if (!search->is_reached[edges->items[edge].to])
                vector_push(&pending, edges->items[edge].to);
            search->is_reached[edges->items[edge].to] = true;
        }
        lists.first[node] = NO_NODE;
    }
}

// A pool points to the start of each block that it cuts frames from, and so to the first of them.
// Only one such pointer for each block is put down to that.
static bool is_pools_own(struct search *search, uint64_t source)
{
    uint64_t value;
    const struct span *frame = target_read_word(search->inspection->target, source, &value)
                                   ? vector_floor(&search->frames, start, value)
                                   : NULL;
    if (!frame || frame->start != value || frame == vector_last(&search->frames))
        return false;
    struct heap_block block = heap_block_at(search->inspection->heap, value);
    return block.start == value && frame[1].start - value < block.size &&
           map_add(&search->pools, value);
}

// For a pointer that lies in no frame that is in doubt.
static void add_source(struct search *search, struct pointer_source source,
                       struct edge_vector *edges, struct source_vector *in_blocks)
{
    struct heap_block block = heap_block_at(search->inspection->heap, source.address);
    if (block.status == HEAP_FREE || is_pools_own(search, source.address))
        return;
    const struct span *before = vector_floor(&search->frames, start, source.address);
    // What lies after a frame in a small block of its own belongs to that frame.
    if (before && before->start == block.start && block.size <= before->size + SLOT_SLACK)
        vector_push(edges, (struct edge){before->node, source.node});
    else if (block.status == HEAP_ALLOCATED &&
             snapshot_find_holder(search->snapshot, source.address) == NO_COROUTINE)
        vector_push(in_blocks, source);
    else
        search->is_reached[source.node] = true;
}

static void follow_pointers(struct search *search)
{
    struct inspection *inspection = search->inspection;
    SCOPED(stacks_deinit) struct stacks stacks;
    stacks_init(&stacks, inspection);
    struct kernel_pointers kernel = {0};
    kernel_pointers_read(inspection->target, &kernel);
    reach_from_values(search, &stacks.register_values);
    reach_from_values(search, &kernel.values);
    vector_deinit(&kernel.values);

    SCOPED(found_pointers_deinit) struct found_pointers found;
    find_pointers(inspection->target, inspection->heap, &stacks, &search->frames, &search->frames,
                  search->snapshot->count, &found);
    SCOPED(vector_deinit) struct source_vector in_blocks = {0};
    SCOPED(vector_deinit) struct edge_vector edges = {0};
    for (size_t worker = 0; worker < WORKER_LIMIT; worker++) {
        vector_each (node, &found.workers[worker].crowded)
            search->is_reached[*node] = true;
        vector_each (edge, &found.workers[worker].edges)
            vector_push(&edges, *edge);
        vector_each (source, &found.workers[worker].sources) {
            if (!search->is_reached[source->node] && !is_in_free_list(search, source->address))
                add_source(search, *source, &edges, &in_blocks);
        }
    }
    reach_from_blocks(search, &in_blocks);
    spread(search, &edges);
}

uint32_t mark_probably_dead(struct inspection *inspection)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    const struct target *target = inspection->target;
    uint32_t first = snapshot->has_doubtful_state ? 0 : snapshot->count, count = 0;
    while (first < snapshot->count && !may_be_dead(&snapshot->coroutines[first]))
        first++;
    // Otherwise the pointer to a live frame may have been missed.
    if (first == snapshot->count || target->may_be_torn || target->has_run_unseen ||
        target->lacks_memory)
        return 0;
    struct search search = {inspection, snapshot, snapshot_roots(snapshot),
                            must_allocate(snapshot->count, sizeof(bool))};
    gather_frames(&search);
    if (search.frames.count > 0)
        follow_pointers(&search);
    for (uint32_t i = first; i < snapshot->count; i++) {
        const struct span *frame =
            vector_floor(&search.frames, start, coroutine_start(&snapshot->coroutines[i]));
        bool is_inside =
            frame && coroutine_start(&snapshot->coroutines[i]) - frame->start < frame->size;
        search.is_reached[search.roots[i]] |= !is_inside || search.is_reached[frame->node];
    }
    for (uint32_t i = first; i < snapshot->count; i++) {
        if (!search.is_reached[search.roots[i]]) {
            snapshot->marks[i] |= SNAPSHOT_PROBABLY_DEAD;
            count++;
        }
    }
    free(search.roots);
    free(search.is_reached);
    vector_deinit(&search.frames);
    vector_deinit(&search.pool_memory);
    map_deinit(&search.second_words);
    map_deinit(&search.pools);
    return count;
}
