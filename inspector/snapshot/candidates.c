#include "snapshot/candidates.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "base/parallel.h"
#include "snapshot/scan.h"

enum {
    RECENT_WORDS = 512
};

// A word that was looked up before, and its marker if it has one.
struct recent_word {
    uint64_t word;
    const struct marker *marker;
};

struct decoder {
    struct recent_word recent[RECENT_WORDS];
    struct coroutine_vector found;
};

// A block that finished before its turn.
struct early_block {
    bool is_done;
    struct coroutine_vector found;
};

struct search {
    struct marker_vector markers;
    atomic_bool *is_prepared;
    pthread_mutex_t prepare_lock, deliver_lock;
    struct decoder *decoders;
    struct early_block *blocks;
    size_t block_count, next_block;
    struct coroutine_vector *out;
};

static const struct marker *prepared_marker(struct search *search, uint64_t word)
{
    struct marker *marker = vector_floor(&search->markers, first, word);
    if (!marker || word > marker->last)
        return NULL;
    atomic_bool *is_prepared = &search->is_prepared[marker - search->markers.items];
    if (!*is_prepared) {
        pthread_mutex_lock(&search->prepare_lock);
        if (!*is_prepared && marker->model->ops->prepare)
            marker->model->ops->prepare(marker->model, marker);
        *is_prepared = true;
        pthread_mutex_unlock(&search->prepare_lock);
    }
    return marker;
}

static void append_all(struct coroutine_vector *to, const struct coroutine_vector *from)
{
    if (from->count == 0)
        return;
    vector_reserve(to, from->count);
    memcpy(to->items + to->count, from->items, from->count * sizeof(*from->items));
    to->count += from->count;
}

// Blocks are delivered in order, which spares a sort and a second copy of the whole result.
static void deliver(struct search *search, size_t index, const struct coroutine_vector *found)
{
    pthread_mutex_lock(&search->deliver_lock);
    append_all(index == search->next_block ? search->out : &search->blocks[index].found, found);
    search->blocks[index].is_done = true;
    while (search->next_block < search->block_count && search->blocks[search->next_block].is_done) {
        struct coroutine_vector *early = &search->blocks[search->next_block++].found;
        append_all(search->out, early);
        vector_deinit(early);
    }
    pthread_mutex_unlock(&search->deliver_lock);
}

static void decode_block(void *context, const struct scan_block *block)
{
    struct search *search = context;
    struct decoder *decoder = &search->decoders[block->worker];
    struct coroutine_vector *found = &decoder->found;
    found->count = 0;
    vector_reserve(found, block->hit_count);
    for (size_t i = 0; i < block->hit_count; i++) {
        uint64_t word = block->words[block->hits[i]];
        struct recent_word *recent = &decoder->recent[hash_mix(0, word) % RECENT_WORDS];
        if (recent->word != word)
            *recent = (struct recent_word){word, prepared_marker(search, word)};
        const struct marker *marker = recent->marker;
        if (!marker)
            continue;
        struct coroutine *coroutine = &found->items[found->count];
        *coroutine = (struct coroutine){0};
        uint64_t address = block->address + (uint64_t)block->hits[i] * WORD_SIZE;
        found->count += marker->model->ops->decode(marker, address, word, block->reader, coroutine);
    }
    deliver(search, block->index, found);
}

static void begin(void *context, size_t block_count)
{
    struct search *search = context;
    search->blocks = must_allocate(block_count, sizeof(*search->blocks));
    search->block_count = block_count;
}

// A frame's address need not be its marker's, and two markers may betray one frame.
static void sort_without_repeats(struct coroutine_vector *frames)
{
    size_t sorted = 1;
    while (sorted < frames->count &&
           frames->items[sorted - 1].address < frames->items[sorted].address)
        sorted++;
    if (sorted >= frames->count)
        return;
    vector_sort(frames, compare_leading_u64);
    size_t kept = 1;
    for (size_t i = 1; i < frames->count; i++)
        if (frames->items[i].address != frames->items[kept - 1].address)
            frames->items[kept++] = frames->items[i];
    frames->count = kept;
}

void find_candidates(struct target *target, struct models *models, struct coroutine_vector *out)
{
    struct search search = {
        .prepare_lock = PTHREAD_MUTEX_INITIALIZER,
        .deliver_lock = PTHREAD_MUTEX_INITIALIZER,
        .decoders = must_allocate(WORKER_LIMIT, sizeof(struct decoder)),
        .out = out,
    };
    models_markers(models, &search.markers);
    vector_sort(&search.markers, compare_leading_u64);
    search.is_prepared = must_allocate(search.markers.count, sizeof(*search.is_prepared));

    SCOPED(vector_deinit) struct range_vector values = {0};
    vector_each (marker, &search.markers)
        if (values.count == 0 || marker->first >= vector_last(&values)->end)
            vector_push(&values, (struct range){marker->first, marker->last + 1});
    scan_memory(target, &(struct scan){
                            .values = values.items,
                            .value_count = values.count,
                            .purpose = "looking for coroutines",
                            .begin = begin,
                            .visit = decode_block,
                            .context = &search,
                        });
    sort_without_repeats(out);

    for (size_t i = 0; i < WORKER_LIMIT; i++)
        vector_deinit(&search.decoders[i].found);
    free(search.decoders);
    free(search.blocks);
    free(search.is_prepared);
    vector_deinit(&search.markers);
}
