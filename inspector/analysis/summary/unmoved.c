#include "analysis/summary/unmoved.h"

#include "analysis/summary/groups.h"
#include "analysis/waits/waiters.h"

// These bound the work for one chain. What moves is nearly always in its innermost frames.
enum {
    COMPARED_FRAMES = 16,
    COMPARED_BYTES = 4 * KIB, // of each
};

static uint64_t hash_places(const struct snapshot *snapshot, uint32_t at)
{
    uint64_t hash = 0;
    for (int depth = 0; at != NO_COROUTINE && depth < COMPARED_FRAMES; depth++) {
        const struct coroutine *coroutine = &snapshot->coroutines[at];
        hash = hash_mix(hash_mix(hash, coroutine->address), (uintptr_t)coroutine->point);
        at = snapshot->parents[at];
    }
    return hash;
}

// Pointers are left out: a waiter's links change whenever another joins its list.
static uint64_t hash_frame(struct inspection *inspection, const struct coroutine *coroutine,
                           uint64_t hash)
{
    uint64_t start = coroutine_start(coroutine), size = coroutine->point->type->size;
    struct stack_usage usage;
    if (tracer_stack_usage(inspection->tracer, coroutine, &usage)) {
        start =
            registers_sp(&tracer_find_stackful(inspection->tracer, coroutine->address)->registers);
        size = usage.used;
    }
    uint64_t words[COMPARED_BYTES / WORD_SIZE];
    size_t count = min_u64(size / WORD_SIZE, COUNT_OF(words));
    if (!target_read(inspection->target, start, words, count * WORD_SIZE))
        return hash;
    for (size_t i = 0; i < count; i++)
        if (words[i] && !target_region_at(inspection->target, words[i]))
            hash = hash_mix(hash + i, words[i]);
    return hash;
}

// A timer may be moved within its queue while it waits, so there its deadline alone tells.
static uint64_t hash_values(struct inspection *inspection, struct wait_reader *reader, uint32_t at)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    struct wait wait;
    wait_reader_read(reader, &snapshot->coroutines[at], &wait);
    uint64_t hash = wait.deadline;
    if (wait.kind == WAIT_TIMER && wait.deadline && wait.has_timeout)
        return hash;
    for (int depth = 0; at != NO_COROUTINE && depth < COMPARED_FRAMES; depth++) {
        hash = hash_frame(inspection, &snapshot->coroutines[at], hash);
        at = snapshot->parents[at];
    }
    return hash;
}

void unmoved_start(struct unmoved *unmoved, struct inspection *inspection)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    SCOPED(wait_reader_deinit) struct wait_reader reader = {0};
    unmoved->count = 0;
    for (uint32_t i = 0; i < snapshot->count; i++)
        if (snapshot_is_leaf(snapshot, i))
            vector_push(unmoved, {snapshot->coroutines[i].address, hash_places(snapshot, i),
                                  hash_values(inspection, &reader, i)});
}

void unmoved_check_places(struct unmoved *unmoved, const struct snapshot *snapshot)
{
    size_t kept = 0;
    vector_each (chain, unmoved) {
        uint32_t at = snapshot_find(snapshot, chain->innermost);
        if (at != NO_COROUTINE && snapshot_is_leaf(snapshot, at) &&
            hash_places(snapshot, at) == chain->places)
            unmoved->items[kept++] = *chain;
    }
    unmoved->count = kept;
}

void unmoved_check_values(struct unmoved *unmoved, struct inspection *inspection)
{
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    SCOPED(wait_reader_deinit) struct wait_reader reader = {0};
    unmoved_check_places(unmoved, snapshot);
    size_t kept = 0;
    vector_each (chain, unmoved)
        if (hash_values(inspection, &reader, snapshot_find(snapshot, chain->innermost)) ==
            chain->values)
            unmoved->items[kept++] = *chain;
    unmoved->count = kept;
}

static int compare_groups(const void *left, const void *right)
{
    const struct unmoved_group *a = left, *b = right;
    return compare_u64(b->count, a->count) ?: compare_u64(a->innermost, b->innermost);
}

void unmoved_group(const struct unmoved *unmoved, const struct snapshot *snapshot,
                   struct unmoved_groups *out)
{
    SCOPED(chain_groups_deinit) struct chain_groups groups;
    chain_groups_init(&groups, snapshot);
    SCOPED(map_deinit) struct map by_path = {0};
    vector_each (chain, unmoved) {
        uint32_t at = snapshot_find(snapshot, chain->innermost);
        struct map_entry *entry = map_insert(&by_path, groups.path_of[at]);
        if (!entry->number) {
            vector_push(out, {0, at});
            entry->number = out->count;
        }
        out->items[entry->number - 1].count++;
    }
    vector_sort(out, compare_groups);
}
