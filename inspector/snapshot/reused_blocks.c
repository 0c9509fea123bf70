#include "snapshot/reused_blocks.h"

#include "base/parallel.h"
#include "snapshot/scan.h"

enum {
    // Of libstdc++'s deque: the pointer to its table and that table's length, then two iterators.
    DEQUE_WORDS = 10,
    DEQUE_FIRST_NODE = 5,
};

struct candidate {
    struct range block;
    uint64_t slack;
    uint32_t index;
    bool may_be_in_transit, has_owner, is_pointed_to;
};

struct pointer {
    uint64_t source, value;
};

struct search {
    struct target *target;
    struct {
        VECTOR_OF(struct candidate);
    } candidates;
    bool seeks_owners; // and not all the other pointers
    struct {
        VECTOR_OF(struct pointer);
    } found[WORKER_LIMIT];
};

static struct candidate *candidate_at(const struct search *search, uint64_t address)
{
    struct candidate *candidate = vector_floor(&search->candidates, block.start, address);
    return candidate && address < candidate->block.end ? candidate : NULL;
}

static bool was_asked_for(const struct candidate *candidate, uint64_t size)
{
    return candidate->block.end - candidate->block.start - size <= candidate->slack;
}

// If a pointer to a block's start is that of a container which has written nothing there: the
// container's words. Otherwise empty.
static struct range unused_by(struct reader *reader, uint64_t source,
                              const struct candidate *candidate)
{
    uint64_t words[DEQUE_WORDS], start = candidate->block.start;
    if (!reader_read(reader, source, words, 3 * WORD_SIZE))
        return (struct range){0};
    bool is_vector = words[1] == start && was_asked_for(candidate, words[2] - start);
    bool is_string = words[1] == 0 && was_asked_for(candidate, words[2] + 1);
    if (is_vector || is_string)
        return (struct range){source, source + 3 * WORD_SIZE};
    bool is_deque = words[1] < start && was_asked_for(candidate, words[1] * WORD_SIZE) &&
                    reader_read(reader, source, words, sizeof(words)) &&
                    range_holds(candidate->block, words[DEQUE_FIRST_NODE]);
    return is_deque ? (struct range){source, source + sizeof(words)} : (struct range){0};
}

static void visit(void *context, const struct scan_block *block)
{
    struct search *search = context;
    for (size_t i = 0; i < block->hit_count; i++) {
        struct pointer pointer = {block->address + (uint64_t)block->hits[i] * WORD_SIZE,
                                  block->words[block->hits[i]]};
        const struct candidate *candidate = candidate_at(search, pointer.value);
        if (!candidate || range_holds(candidate->block, pointer.source) ||
            (search->seeks_owners && (pointer.value != candidate->block.start ||
                                      !unused_by(block->reader, pointer.source, candidate).end)))
            continue;
        vector_push(&search->found[block->worker], pointer);
        target_note(search->target,
                    (struct range){pointer.source, pointer.source + DEQUE_WORDS * WORD_SIZE});
    }
}

// Visits those that are neither in memory that is known to be dead, nor the allocator's own.
static void each_pointer(struct search *search, struct libc *libc, struct heap *heap,
                         void (*take)(struct search *search, struct pointer pointer,
                                      struct map *own),
                         struct map *own)
{
    SCOPED(vector_deinit) struct range_vector blocks = {0};
    vector_each (candidate, &search->candidates)
        vector_push(&blocks, candidate->block);
    scan_memory(search->target, &(struct scan){.values = blocks.items,
                                               .value_count = blocks.count,
                                               .purpose = "checking which frames are alive",
                                               .visit = visit,
                                               .context = search});
    for (size_t worker = 0; worker < WORKER_LIMIT; worker++) {
        vector_each (pointer, &search->found[worker])
            if (!libc_is_dead_stack(libc, pointer->source) &&
                heap_block_at(heap, pointer->source).status != HEAP_FREE &&
                !heap_is_own_pointer(heap, search->target->reader, pointer->source, pointer->value))
                take(search, *pointer, own);
        vector_deinit(&search->found[worker]);
    }
}

static void take_owner(struct search *search, struct pointer pointer, struct map *own)
{
    struct candidate *candidate = candidate_at(search, pointer.value);
    struct range words = unused_by(search->target->reader, pointer.source, candidate);
    candidate->has_owner = true;
    for (uint64_t word = words.start; word < words.end; word += WORD_SIZE)
        map_add(own, word);
    // A deque's iterator looks like a vector, and goes on with its chunk's place in the table.
    uint64_t node;
    if (target_read_word(search->target, words.end, &node))
        map_add(own, node);
}

static void take_other(struct search *search, struct pointer pointer, struct map *own)
{
    candidate_at(search, pointer.value)->is_pointed_to |= !map_find(own, pointer.source);
}

static void gather(struct search *search, struct heap *heap, const struct snapshot *snapshot)
{
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *frame = &snapshot->coroutines[i];
        if (!frame->point->type->outlasts_destruction || frame->state == COROUTINE_RUNNING ||
            frame->flags & (COROUTINE_EMBEDDED | COROUTINE_STATE_INFERRED) ||
            snapshot->parents[i] != NO_COROUTINE || snapshot->marks[i] & SNAPSHOT_HAS_CHILD)
            continue;
        struct heap_block block = heap_block_at(heap, frame->address);
        if (block.status == HEAP_ALLOCATED && block.start == frame->address)
            vector_push(&search->candidates,
                        (struct candidate){{block.start, block.start + block.size},
                                           block.slack,
                                           i,
                                           block.may_be_in_transit});
    }
}

bool review_reused_blocks(struct target *target, struct libc *libc, struct heap *heap,
                          const struct snapshot *snapshot, struct coroutine *frames)
{
    struct search search = {target, .seeks_owners = true};
    SCOPED(map_deinit) struct map own = {0};
    if (heap_leaves_freed_blocks_whole(heap))
        gather(&search, heap, snapshot);
    if (search.candidates.count > 0) {
        heap_find_own_pointers(heap);
        each_pointer(&search, libc, heap, take_owner, &own);
    }

    size_t kept = 0;
    vector_each (candidate, &search.candidates)
        if (candidate->has_owner || candidate->may_be_in_transit)
            search.candidates.items[kept++] = *candidate;
    search.candidates.count = kept;
    search.seeks_owners = false;
    if (kept > 0)
        each_pointer(&search, libc, heap, take_other, &own);
    // A container that was destroyed looks the same, and the other pointer may as well be stale.
    bool has_changed = false;
    vector_each (candidate, &search.candidates) {
        if (!candidate->is_pointed_to)
            frames[candidate->index].point = NULL;
        else if (candidate->has_owner)
            frames[candidate->index].flags |= COROUTINE_STATE_INFERRED | COROUTINE_BLOCK_DISPUTED;
        has_changed |= !candidate->is_pointed_to || candidate->has_owner;
    }
    vector_deinit(&search.candidates);
    return has_changed;
}
