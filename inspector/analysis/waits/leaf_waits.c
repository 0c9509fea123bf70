#include "analysis/waits/leaf_waits.h"

#include "analysis/waits/boost_fiber.h"
#include "analysis/waits/waiters.h"
#include "base/progress.h"
#include "snapshot/frame_table.h"

enum {
    HOLDER_LIMIT = 16 // what has more holders than this is a pool, and no lock
};

struct lock_wait {
    uint64_t lock;
    uint32_t leaf;
};

struct reading {
    struct leaf_waits *waits;
    struct inspection *inspection;
    const struct snapshot *snapshot;
    struct map locks_by_point; // a `struct lock` for each, which is empty if it waits on none
    struct lock_vector locks;
    struct {
        VECTOR_OF(struct lock_wait);
    } lock_waits;
};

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

// For a wait that names no holder.
static void note_lock(struct reading *reading, uint32_t leaf, const struct wait *wait)
{
    const struct coroutine *waiter = &reading->snapshot->coroutines[leaf];
    struct map_entry *entry =
        map_insert(&reading->locks_by_point, hash_mix((uintptr_t)waiter->point, wait->kind));
    struct lock *like = entry->pointer;
    if (!like) {
        like = entry->pointer = ARENA_NEW(&reading->waits->arena, struct lock);
        if (!describe_lock(reading->inspection, waiter, wait, like))
            *like = (struct lock){0};
    }
    if (!like->bytes.start)
        return;
    struct lock lock = *like;
    lock.bytes = (struct range){wait->object, wait->object + (like->bytes.end - like->bytes.start)};
    if (reading->locks.count == 0 || vector_last(&reading->locks)->bytes.start != wait->object)
        vector_push(&reading->locks, lock);
    vector_push(&reading->lock_waits, (struct lock_wait){wait->object, leaf});
    reading->waits->traits[leaf] |= wait->kind == WAIT_SEMAPHORE ? LEAF_COUNTS
                                    : wait->kind != WAIT_MUTEX   ? LEAF_MAY_SHARE
                                                                 : 0;
}

// Of several holders, the end of any one may be enough.
static void add_holders(struct reading *reading, struct forecaster *forecaster)
{
    struct leaf_waits *waits = reading->waits;
    find_lock_holders(forecaster, &reading->locks, &waits->holders);
    vector_each (wait, &reading->lock_waits) {
        const struct holder *holders;
        size_t count = holders_of(&waits->holders, wait->lock, &holders);
        for (size_t i = 0; count <= HOLDER_LIMIT && i < count; i++) {
            vector_push(&waits->dependencies, (struct edge){wait->leaf, holders[i].frame});
            waits->traits[wait->leaf] |= LEAF_DEPENDS | LEAF_NEEDS_ONLY_ONE | LEAF_HOLDER_BY_GUARD;
        }
    }
}

struct fiber_edge {
    uint32_t node;
    struct fiber_wait wait;
};

struct fiber_edges {
    VECTOR_OF(struct fiber_edge);
};

static void read_fiber_waits(struct reading *reading, struct fiber_edges *out)
{
    const struct snapshot *snapshot = reading->snapshot;
    struct inspection *inspection = reading->inspection;
    SCOPED(map_deinit) struct map idle_points = {0};
    const struct stackful *fibers;
    size_t count = tracer_stackful(inspection->tracer, &fibers);
    struct fiber_edge edge;
    for (size_t i = 0; i < count; i++) {
        const struct coroutine *fiber = &fibers[i].coroutine;
        if (fiber->state != COROUTINE_SUSPENDED || map_find(&idle_points, (uintptr_t)fiber->point))
            continue;
        const struct trace *trace = trace_coroutine(inspection->tracer, fiber);
        edge.node = snapshot_find(snapshot, fiber->address);
        if (!fiber_waiting_frame(trace))
            map_add(&idle_points, (uintptr_t)fiber->point);
        else if (edge.node != NO_COROUTINE &&
                 fiber_wait_read(&inspection->runtimes, trace, &edge.wait))
            vector_push(out, edge);
    }
    for (size_t i = 0; count > 0 && i < inspection->target->threads.count; i++) {
        const struct trace *trace =
            trace_thread(inspection->tracer, &inspection->target->threads.items[i]);
        edge.node = snapshot->count + (uint32_t)i;
        if (!trace->host && fiber_wait_read(&inspection->runtimes, trace, &edge.wait))
            vector_push(out, edge);
    }
}

static void add_fiber_waits(struct reading *reading)
{
    struct leaf_waits *waits = reading->waits;
    SCOPED(vector_deinit) struct fiber_edges edges = {0};
    read_fiber_waits(reading, &edges);
    SCOPED(map_deinit) struct map nodes = {0}; // of the fibers that wait, by their records
    vector_each (edge, &edges)
        map_insert(&nodes, edge->wait.own_record)->number = edge->node;
    vector_each (edge, &edges) {
        const struct map_entry *waiting = map_find(&nodes, edge->wait.blocker_record);
        uint32_t blocker = waiting
                               ? (uint32_t)waiting->number
                               : snapshot_find_holder(reading->snapshot, edge->wait.blocker_record);
        if (blocker == NO_COROUTINE || !edge->wait.blocker_record)
            continue;
        vector_push(&waits->dependencies, (struct edge){edge->node, blocker});
        if (edge->node < reading->snapshot->count)
            waits->traits[edge->node] |= LEAF_DEPENDS;
        struct wait wait = {edge->wait.kind, edge->wait.object};
        map_insert(&waits->fiber_waits, edge->node)->pointer =
            arena_copy(&waits->arena, &wait, 1, sizeof(wait));
    }
}

void leaf_waits_init(struct leaf_waits *waits, struct forecaster *forecaster)
{
    const struct snapshot *snapshot = inspection_snapshot(forecaster->inspection);
    *waits = (struct leaf_waits){.traits = must_allocate(snapshot->count, sizeof(uint8_t))};
    struct reading reading = {waits, forecaster->inspection, snapshot};
    SCOPED(wait_reader_deinit) struct wait_reader reader = {0};
    for (uint32_t i = 0; i < snapshot->count; i++) {
        struct wait wait;
        progress_step("reading waits", i, snapshot->count);
        if (!snapshot_is_leaf(snapshot, i) ||
            !wait_reader_read(&reader, &snapshot->coroutines[i], &wait))
            continue;
        add_wait(waits, snapshot, i, &wait);
        if (wait.object && wait.blocker_count == 0 && !wait.has_timeout && !wait.is_abandoned &&
            !coroutine_is_stackful(&snapshot->coroutines[i]))
            note_lock(&reading, i, &wait);
    }
    add_holders(&reading, forecaster);
    add_fiber_waits(&reading);
    map_deinit(&reading.locks_by_point);
    vector_deinit(&reading.locks);
    vector_deinit(&reading.lock_waits);
}

void leaf_waits_deinit(struct leaf_waits *waits)
{
    free(waits->traits);
    vector_deinit(&waits->dependencies);
    vector_deinit(&waits->holders);
    map_deinit(&waits->fiber_waits);
    arena_deinit(&waits->arena);
}
