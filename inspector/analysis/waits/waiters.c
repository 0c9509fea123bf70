#include "analysis/waits/waiters.h"

#include <inttypes.h>

#include "analysis/edges.h"
#include "analysis/waits/holders.h"
#include "base/map.h"
#include "base/progress.h"

enum {
    USES_PER_ARENA = 4096
};

bool wait_reader_read(struct wait_reader *reader, const struct coroutine *coroutine,
                      struct wait *out)
{
    if (++reader->uses % USES_PER_ARENA == 0) {
        arena_deinit(&reader->arena);
        reader->arena = (struct arena){0};
    }
    *out = (struct wait){0};
    return coroutine_wait(coroutine, false, &reader->arena, out);
}

void wait_reader_deinit(struct wait_reader *reader)
{
    arena_deinit(&reader->arena);
}

struct tally {
    uint32_t count, waiter;
};

static int compare_tallies(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    return a->count != b->count ? compare_u64(b->count, a->count)
                                : compare_u64(a->waiter, b->waiter);
}

// Follows a chain from its outermost frame inwards. `children` holds one child of each.
static uint32_t innermost(const uint32_t *children, uint32_t at)
{
    while (at != NO_COROUTINE && children[at] != NO_COROUTINE)
        at = children[at];
    return at;
}

uint32_t *snapshot_children(const struct snapshot *snapshot)
{
    uint32_t *children = allocate_no_nodes(snapshot->count);
    for (uint32_t i = 0; i < snapshot->count; i++) {
        enum coroutine_state state = snapshot->coroutines[i].state;
        if (snapshot->parents[i] != NO_COROUTINE &&
            (state == COROUTINE_SUSPENDED || state == COROUTINE_RUNNING))
            children[snapshot->parents[i]] = i;
    }
    return children;
}

void find_object_holders(struct inspection *inspection, struct awaited_objects *objects)
{
    if (objects->count == 0)
        return;
    const struct snapshot *snapshot = inspection_snapshot(inspection);
    SCOPED_FREE uint32_t *children = snapshot_children(snapshot);
    SCOPED(vector_deinit) struct lock_vector locks = {0};
    vector_each (object, objects) {
        struct lock lock;
        if (object->wait.kind == WAIT_MUTEX && object->wait.blocker_count == 1)
            object->holder = innermost(children, snapshot_find(snapshot, object->wait.blockers[0]));
        else if (describe_lock(inspection, &snapshot->coroutines[object->waiter], &object->wait,
                               &lock))
            vector_push(&locks, lock);
    }
    SCOPED(forecaster_deinit) struct forecaster forecaster = {inspection};
    SCOPED(vector_deinit) struct holder_vector holders = {0};
    find_lock_holders(&forecaster, &locks, &holders);
    vector_each (object, objects) {
        const struct holder *holder;
        if (holders_of(&holders, object->wait.object, &holder) == 1)
            object->holder = holder->frame;
    }
}

size_t find_awaited_objects(const struct snapshot *snapshot, size_t limit, struct arena *arena,
                            struct awaited_objects *out)
{
    SCOPED(wait_reader_deinit) struct wait_reader reader = {0};
    SCOPED(map_deinit)
    struct map by_object = {0}; // to the first waiter and the count, as two halves
    SCOPED(vector_deinit) struct {
        VECTOR_OF(struct tally);
    } tallies = {0};
    for (uint32_t i = 0; i < snapshot->count; i++) {
        struct wait wait;
        progress_step("reading waits", i, snapshot->count);
        if (!snapshot_is_leaf(snapshot, i) ||
            !wait_reader_read(&reader, &snapshot->coroutines[i], &wait) || !wait.object)
            continue;
        struct map_entry *entry = map_insert(&by_object, wait.object);
        if (!entry->number)
            entry->number = (uint64_t)i << 32;
        entry->number++;
    }
    map_each (entry, &by_object)
        vector_push(&tallies, (struct tally){(uint32_t)entry->number, entry->number >> 32});
    vector_sort(&tallies, compare_tallies);
    for (size_t i = 0; i < tallies.count && i < limit; i++) {
        struct tally tally = tallies.items[i];
        struct awaited_object object = {tally.count, tally.waiter, NO_COROUTINE};
        if (coroutine_wait(&snapshot->coroutines[tally.waiter], true, arena, &object.wait))
            vector_push(out, object);
    }
    return tallies.count;
}

void format_wait_object(struct inspection *inspection, const char *kind, uint64_t address,
                        struct text *out)
{
    text_format(out, "%s 0x%" PRIx64, kind, address);
    const struct symbol *symbol = debuginfo_symbol_at(inspection->debuginfo, address);
    if (!symbol)
        return;
    text_append(out, " <");
    name_shorten(debuginfo_demangle(inspection->debuginfo, symbol->name, false), out);
    if (address != symbol->address)
        text_format(out, "+%" PRIu64, address - symbol->address);
    text_append_char(out, '>');
}
