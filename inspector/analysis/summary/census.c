#include "analysis/summary/census.h"

#include "base/map.h"
#include "model/model.h"

static uint64_t site_key(const struct coroutine *coroutine)
{
    if (coroutine->state == COROUTINE_RUNNING)
        return coroutine->address;
    if (!coroutine_is_stackful(coroutine))
        return (uintptr_t)coroutine->point;
    // Fibers have a point for each whole stack, and many of those wait on the same line.
    const struct suspend_point *point = point_located(coroutine->point);
    uint64_t key = hash_mix((uintptr_t)point->type, hash_string(point->label));
    return hash_mix(hash_mix(key, hash_string(point->place.file)), (uint64_t)point->place.line);
}

void census_init(struct census *census, const struct snapshot *snapshot)
{
    *census = (struct census){.site_of = must_allocate(snapshot->count, sizeof(uint32_t))};
    SCOPED(map_deinit) struct map by_key = {0};
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *coroutine = &snapshot->coroutines[i];
        struct map_entry *entry = map_insert(&by_key, site_key(coroutine) << 2 | coroutine->state);
        if (!entry->number) {
            vector_push(&census->sites, (struct site){.sample = i});
            entry->number = census->sites.count;
        }
        struct site *site = &census->sites.items[census->site_of[i] = (uint32_t)entry->number - 1];
        if (snapshot->marks[i] & SNAPSHOT_UNMATCHED)
            continue;
        bool is_inferred = coroutine->flags & COROUTINE_STATE_INFERRED;
        if (!is_inferred && site->inferred_count == site->count)
            site->sample = i;
        site->count++;
        site->inferred_count += is_inferred;
    }
}

void census_deinit(struct census *census)
{
    vector_deinit(&census->sites);
    free(census->site_of);
}

bool has_stackful(const struct snapshot *snapshot)
{
    for (uint32_t i = 0; i < snapshot->count; i++)
        if (coroutine_is_stackful(&snapshot->coroutines[i]))
            return true;
    return false;
}
