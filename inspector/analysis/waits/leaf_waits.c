#include "analysis/waits/leaf_waits.h"

#include "analysis/waits/waiters.h"
#include "base/progress.h"
#include "snapshot/frame_table.h"

static bool lies_in_chain(const struct snapshot *snapshot, uint32_t leaf, uint64_t address)
{
    for (uint32_t at = leaf; at != NO_COROUTINE; at = snapshot->parents[at])
        if (address - coroutine_start(&snapshot->coroutines[at]) <
            snapshot->coroutines[at].point->type->size)
            return true;
    return false;
}

static void add_dependencies(struct leaf_waits *waits, const struct snapshot *snapshot,
                             uint32_t leaf, const struct wait *wait)
{
    struct edge_vector *edges = &waits->dependencies;
    size_t before = edges->count;
    if (wait->is_abandoned)
        vector_push(edges, (struct edge){leaf, leaf});
    for (size_t i = 0; i < wait->blocker_count; i++) {
        uint32_t blocker = frame_table_find(snapshot->table, wait->blockers[i], leaf);
        if (blocker != NO_COROUTINE) {
            vector_push(edges, (struct edge){leaf, blocker});
        } else if (wait->kind == WAIT_FIRST) {
            edges->count = before;
            break;
        }
    }
    if (edges->count > before)
        waits->traits[leaf] |= LEAF_DEPENDS | (wait->kind == WAIT_FIRST ? LEAF_NEEDS_ONLY_ONE : 0);
}

static void add_wait(struct leaf_waits *waits, const struct snapshot *snapshot, uint32_t leaf,
                     const struct wait *wait)
{
    enum wait_kind kind = wait->kind;
    if (kind == WAIT_MUTEX || kind == WAIT_SEMAPHORE || kind == WAIT_EVENT || kind == WAIT_CHANNEL)
        waits->traits[leaf] |= LEAF_WAITS_IN_MEMORY;
    if (wait->has_timeout)
        return;
    if (kind == WAIT_MUTEX || kind == WAIT_JOIN || kind == WAIT_FIRST)
        add_dependencies(waits, snapshot, leaf, wait);
    if (wait->needs_pointer && lies_in_chain(snapshot, leaf, wait->object))
        waits->traits[leaf] |= LEAF_SEALED;
}

void leaf_waits_init(struct leaf_waits *waits, const struct snapshot *snapshot)
{
    *waits = (struct leaf_waits){.traits = must_allocate(snapshot->count, sizeof(uint8_t))};
    SCOPED(wait_reader_deinit) struct wait_reader reader = {0};
    for (uint32_t i = 0; i < snapshot->count; i++) {
        struct wait wait;
        progress_step("reading waits", i, snapshot->count);
        if (snapshot_is_leaf(snapshot, i) &&
            wait_reader_read(&reader, &snapshot->coroutines[i], &wait))
            add_wait(waits, snapshot, i, &wait);
    }
}

void leaf_waits_deinit(struct leaf_waits *waits)
{
    free(waits->traits);
    vector_deinit(&waits->dependencies);
}
