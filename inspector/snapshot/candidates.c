#include "snapshot/candidates.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "base/parallel.h"
#include "snapshot/frame_table.h"
#include "snapshot/scan.h"

enum {
    RECENT_WORDS = 512,
    // Room that is reserved at once. It costs nothing until used, and need not move as it fills.
    FRAMES_FOR_EACH_BLOCK = 512,
    RESERVED_FRAME_LIMIT = 4 << 20,
};

// A word that was looked up before, and its marker if it has one.
struct recent_word {
    uint64_t word;
    const struct marker *marker;
};

struct decoder {
    struct recent_word recent[RECENT_WORDS];
    struct coroutine_vector found;
    struct coroutine_vector children;
    struct coroutine_vector strays;  // children that lie outside their parents, in no order
    struct heap_block_vector blocks; // one for each of `found`
};

// What a block held, until its turn comes.
struct block_result {
    atomic_bool is_done;
    struct coroutine_vector found;
};

struct search {
    struct heap *heap;
    atomic_bool has_unconfirmed, has_clues, is_disordered;
    struct marker_vector markers; // the narrow ones, sorted, and then the broad ones
    size_t narrow_count;
    atomic_bool *is_prepared;
    pthread_mutex_t deliver_lock;
    struct decoder *decoders;
    struct block_result *blocks;
    size_t block_count, next_block;
    struct coroutine_vector *out;
};

static struct marker *find_marker(struct marker *sorted, size_t count, uint64_t word)
{
    size_t below =
        count_up_to(sorted, count, sizeof(*sorted), offsetof(struct marker, first), word);
    return below > 0 && word <= sorted[below - 1].last ? &sorted[below - 1] : NULL;
}

static int compare_markers(const void *left, const void *right)
{
    const struct marker *a = left, *b = right;
    return compare_u64(a->is_broad, b->is_broad) ?: compare_u64(a->first, b->first);
}

static const struct marker *prepared_marker(struct search *search, uint64_t word)
{
    struct marker *all = search->markers.items;
    struct marker *marker = find_marker(all, search->narrow_count, word)
                                ?: find_marker(all + search->narrow_count,
                                               search->markers.count - search->narrow_count, word);
    if (!marker)
        return NULL;
    atomic_bool *is_prepared = &search->is_prepared[marker - search->markers.items];
    if (!*is_prepared) {
        pthread_mutex_lock(&model_preparation);
        if (!*is_prepared && marker->model->ops->prepare)
            marker->model->ops->prepare(marker->model, marker);
        *is_prepared = true;
        pthread_mutex_unlock(&model_preparation);
    }
    return marker;
}

static bool precedes(const struct coroutine *a, const struct coroutine *b)
{
    return address_order(a->address) < address_order(b->address);
}

static void append_in_turn(struct search *search, const struct coroutine_vector *found)
{
    struct coroutine_vector *out = search->out;
    if (found->count == 0)
        return;
    if (out->count > 0 && !precedes(vector_last(out), found->items))
        search->is_disordered = true;
    vector_reserve(out, found->count);
    memcpy(out->items + out->count, found->items, found->count * sizeof(*found->items));
    out->count += found->count;
}

static void append_finished_blocks(struct search *search)
{
    while (search->next_block < search->block_count && search->blocks[search->next_block].is_done) {
        struct coroutine_vector *found = &search->blocks[search->next_block++].found;
        append_in_turn(search, found);
        vector_deinit(found);
    }
}

// Blocks are delivered in order, which spares a sort and a second copy of the whole result. No
// thread waits for its turn, since the one that delivers may be held up by a page fault.
static void deliver(struct search *search, size_t index, struct coroutine_vector *found)
{
    for (size_t i = 1; i < found->count; i++)
        if (!precedes(&found->items[i - 1], &found->items[i]) && !search->is_disordered)
            search->is_disordered = true;
    if (found->count > 0) {
        search->blocks[index].found = *found;
        *found = (struct coroutine_vector){0};
    }
    search->blocks[index].is_done = true;
    if (pthread_mutex_trylock(&search->deliver_lock) != 0)
        return;
    append_finished_blocks(search);
    pthread_mutex_unlock(&search->deliver_lock);
}

// Of the frame last found. Those inside it come in order, and so need no sort.
static void add_children(struct decoder *decoder, struct model *model, struct reader *reader)
{
    struct coroutine_vector *found = &decoder->found;
    struct coroutine parent = *vector_last(found);
    decoder->children.count = 0;
    model->ops->children(model, &parent, reader, &decoder->children);
    bool is_dropped = parent.flags & COROUTINE_ONLY_HOLDS && decoder->children.count > 0;
    uint64_t next = address_order(parent.address) + !is_dropped;
    uint64_t end = address_order(coroutine_start(&parent) + parent.point->type->size);
    found->count -= is_dropped;
    vector_each (child, &decoder->children) {
        uint64_t order = address_order(child->address);
        bool is_in_order = order >= next && order < end;
        vector_push(is_in_order ? found : &decoder->strays, *child);
        next = is_in_order ? order + 1 : next;
    }
}

// While the block is in the cache, and on all threads. Returns whether any frame is left.
static bool confirm_plain_frames(struct heap *heap, struct decoder *decoder,
                                 const struct scan_block *block)
{
    size_t count = decoder->found.count;
    struct coroutine *frames = decoder->found.items;
    decoder->blocks.count = 0;
    vector_reserve(&decoder->blocks, count);
    decoder->blocks.count = count;
    struct heap_block *blocks = decoder->blocks.items;
    for (size_t i = 0; i < count; i++)
        blocks[i] = (struct heap_block){HEAP_UNKNOWN, coroutine_start(&frames[i])};
    heap_preview(heap, block->reader, scan_block_range(block), &decoder->blocks);

    uint32_t flags = 0;
    for (size_t i = 0; i < count; flags |= frames[i++].flags) {
        if (!(frames[i].flags & COROUTINE_UNCONFIRMED) || blocks[i].status != HEAP_ALLOCATED)
            continue;
        const struct model_ops *ops = coroutine_model(&frames[i])->ops;
        bool is_alone = (i == 0 || blocks[i - 1].start != blocks[i].start) &&
                        (i + 1 == count || blocks[i + 1].start != blocks[i].start);
        if (ops->is_plainly_alive && ops->is_plainly_alive(&frames[i], &blocks[i], is_alone))
            frames[i].flags &= ~(uint32_t)COROUTINE_UNCONFIRMED;
    }
    return flags & COROUTINE_UNCONFIRMED;
}

static void decode_block(void *context, const struct scan_block *block)
{
    struct search *search = context;
    struct decoder *decoder = &search->decoders[block->worker];
    struct coroutine_vector *found = &decoder->found;
    uint32_t flags = 0;
    found->count = 0;
    vector_reserve(found, block->hit_count);
    for (size_t i = 0; i < block->hit_count; i++) {
        uint64_t word = block->words[block->hits[i]];
        struct recent_word *recent = &decoder->recent[hash_scramble(word) % RECENT_WORDS];
        if (recent->word != word)
            *recent = (struct recent_word){word, prepared_marker(search, word)};
        const struct marker *marker = recent->marker;
        if (!marker)
            continue;
        struct coroutine *coroutine = &found->items[found->count];
        *coroutine = (struct coroutine){0};
        uint64_t address = block->address + (uint64_t)block->hits[i] * WORD_SIZE;
        const struct model_ops *ops = marker->model->ops;
        if (!ops->decode(marker, address, word, block->reader, coroutine))
            continue;
        flags |= coroutine->flags;
        found->count++;
        if (ops->stackful && !search->has_clues)
            search->has_clues = true;
        if (ops->children) {
            add_children(decoder, marker->model, block->reader);
            vector_reserve(found, block->hit_count - i);
        }
    }
    if (flags & COROUTINE_UNCONFIRMED && confirm_plain_frames(search->heap, decoder, block) &&
        !search->has_unconfirmed)
        search->has_unconfirmed = true;
    deliver(search, block->index, found);
}

static void begin(void *context, size_t block_count)
{
    struct search *search = context;
    search->blocks = must_allocate(block_count, sizeof(*search->blocks));
    search->block_count = block_count;
    if (!memory_limit())
        vector_reserve(search->out,
                       min_u64(block_count * FRAMES_FOR_EACH_BLOCK, RESERVED_FRAME_LIMIT));
}

// A frame's address need not be its marker's, and two markers may betray one frame.
static void sort_without_repeats(struct coroutine_vector *frames)
{
    vector_sort(frames, compare_leading_address);
    size_t kept = frames->count > 0;
    for (size_t i = 1; i < frames->count; i++)
        if (frames->items[i].address != frames->items[kept - 1].address)
            frames->items[kept++] = frames->items[i];
    frames->count = kept;
}

void find_candidates(const struct model_context *context, struct models *models,
                     const struct range_vector *within, struct coroutine_vector *out,
                     struct candidate_needs *needs)
{
    struct search search = {
        .heap = context->heap,
        .deliver_lock = PTHREAD_MUTEX_INITIALIZER,
        .decoders = must_allocate(WORKER_LIMIT, sizeof(struct decoder)),
        .out = out,
    };
    models_markers(models, &search.markers);
    vector_sort(&search.markers, compare_leading_u64);
    search.is_prepared = must_allocate(search.markers.count, sizeof(*search.is_prepared));

    SCOPED(vector_deinit) struct range_vector values = {0};
    vector_each (marker, &search.markers) {
        ranges_append(&values, (struct range){marker->first, marker->last + 1});
        search.narrow_count += !marker->is_broad;
    }
    if (search.narrow_count < search.markers.count)
        vector_sort(&search.markers, compare_markers);
    heap_begin_previews(context->heap);
    scan_memory(context->target, &(struct scan){
                                     .values = values.items,
                                     .value_count = values.count,
                                     .within = within,
                                     .purpose = "looking for coroutines",
                                     .begin = begin,
                                     .visit = decode_block,
                                     .context = &search,
                                 });
    append_finished_blocks(&search);
    heap_end_previews(context->heap);
    if (search.is_disordered)
        sort_without_repeats(out);

    for (size_t i = 0; i < WORKER_LIMIT; i++) {
        struct decoder *decoder = &search.decoders[i];
        frames_merge(out, &decoder->strays);
        vector_deinit(&decoder->found);
        vector_deinit(&decoder->children);
        vector_deinit(&decoder->strays);
        vector_deinit(&decoder->blocks);
    }
    free(search.decoders);
    free(search.blocks);
    free(search.is_prepared);
    vector_deinit(&search.markers);
    needs->confirming |= search.has_unconfirmed;
    needs->dropping_clues |= search.has_clues;
}
