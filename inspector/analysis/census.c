#include "analysis/census.h"

#include "base/map.h"

void census_init(struct census *census, const struct snapshot *snapshot)
{
    *census = (struct census){.site_of = must_allocate(snapshot->count, sizeof(uint32_t))};
    SCOPED(map_deinit) struct map by_key = {0};
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *coroutine = &snapshot->coroutines[i];
        uint64_t key = coroutine->state == COROUTINE_RUNNING ? i : (uintptr_t)coroutine->point;
        struct map_entry *entry = map_insert(&by_key, key << 2 | coroutine->state);
        if (!entry->number) {
            vector_push(&census->sites, (struct site){.sample = i});
            entry->number = census->sites.count;
        }
        struct site *site = &census->sites.items[census->site_of[i] = (uint32_t)entry->number - 1];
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
