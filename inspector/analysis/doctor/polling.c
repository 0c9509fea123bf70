// Where futures run only when their task polls them, as in Rust: is there a task that no waker can
// wake, or a future that blocks a lock because its task has stopped polling it?
#include <inttypes.h>

#include "analysis/doctor/checks.h"
#include "analysis/summary/groups.h"

static const char *name_users_frame(struct examination *examination, uint32_t index)
{
    const struct snapshot *snapshot = examination->snapshot;
    return name_and_place(examination,
                          &snapshot->coroutines[snapshot_users_frame(snapshot, index)]);
}

static void report_unwakeable(struct examination *examination, uint32_t leaf)
{
    const struct snapshot *snapshot = examination->snapshot;
    uint32_t own = snapshot_users_frame(snapshot, leaf);
    uint64_t shape =
        hash_mix((uintptr_t)snapshot->coroutines[own].point, (uintptr_t)report_unwakeable);
    struct finding *finding = count_case(examination, FINDING_LOST, shape);
    vector_push(&finding->coroutines, snapshot->coroutines[own].address);
    if (finding->count > 1)
        return;
    finding->message =
        arena_format(examination->arena,
                     "the task that is suspended in %s can never resume: no waker for it exists",
                     name_users_frame(examination, leaf));
    cite_chain(examination, finding, leaf, "returned Pending, but nothing has kept the waker");
}

// The nearest owner of a future that is itself still polled, and so is the one that has stopped.
static uint32_t find_neglecter(const struct snapshot *snapshot, uint32_t unpolled, uint32_t victim)
{
    SCOPED(map_deinit) struct map above_victim = {0};
    for (uint32_t at = victim; at != NO_COROUTINE; at = snapshot->parents[at])
        map_add(&above_victim, at);
    for (uint32_t at = snapshot->parents[unpolled]; at != NO_COROUTINE;
         at = snapshot->parents[at]) {
        if (map_find(&above_victim, at))
            return at;
        if (snapshot->coroutines[at].flags & COROUTINE_STARTS_TASK)
            break;
    }
    return NO_COROUTINE;
}

// With no victim, nothing else waits for the lock yet.
static void report_unpolled(struct examination *examination, uint32_t unpolled, uint32_t victim,
                            const struct wait *wait)
{
    const struct snapshot *snapshot = examination->snapshot;
    const struct coroutine *blocker =
        &snapshot->coroutines[snapshot_users_frame(snapshot, unpolled)];
    bool has_victim = victim != unpolled;
    const char *to_settle =
        !has_victim ? "see whether its task polls or drops it before anything else needs the lock"
        : wait->has_timeout ? "the waiter has a timeout: see whether it ends by that"
                            : NULL;
    struct finding *finding =
        count_doubtful_case(examination, FINDING_DEADLOCK,
                            hash_mix((uintptr_t)blocker->point, (uintptr_t)to_settle), to_settle);
    vector_push(&finding->coroutines, blocker->address);
    uint32_t waiter = snapshot_users_frame(snapshot, victim);
    if (has_victim)
        vector_push(&finding->coroutines, snapshot->coroutines[waiter].address);
    if (finding->count > 1)
        return;
    const char *lock =
        name_object(examination, wait->kind == WAIT_MUTEX ? "mutex" : "semaphore", wait->object);
    finding->message = arena_format(
        examination->arena,
        "%s holds or is first in line for %s, but its task has stopped polling it%s%s",
        name_and_place(examination, blocker), lock, has_victim ? ", and so blocks " : "",
        has_victim ? name_users_frame(examination, victim) : "");
    cite_coroutine(examination, finding, blocker, "is pending, but no await of its task polls it");
    if (!has_victim)
        return;
    uint32_t neglecter = find_neglecter(snapshot, unpolled, victim);
    if (neglecter != NO_COROUTINE && neglecter != waiter)
        cite_coroutine(examination, finding, &snapshot->coroutines[neglecter],
                       "owns it, and will not poll it before this await ends");
    cite_coroutine(examination, finding, &snapshot->coroutines[waiter],
                   arena_format(examination->arena, "waits for %s", lock));
}

void check_polling(struct examination *examination)
{
    const struct snapshot *snapshot = examination->snapshot;
    SCOPED(wait_reader_deinit) struct wait_reader reader = {0};
    SCOPED(map_deinit) struct map reported = {0}, tasks = {0};
    SCOPED(vector_deinit) struct address_vector alone = {0};
    SCOPED_FREE uint32_t *roots = NULL;
    struct wait wait;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *leaf = &snapshot->coroutines[i];
        if (!coroutine_model(leaf)->ops->children || !snapshot_is_leaf(snapshot, i) ||
            leaf->flags & COROUTINE_STATE_INFERRED || !wait_reader_read(&reader, leaf, &wait))
            continue;
        uint32_t unpolled = wait.unpolled ? snapshot_find(snapshot, wait.unpolled) : NO_COROUTINE;
        if (wait.has_no_waker) {
            roots = roots ?: snapshot_task_roots(snapshot);
            if (map_add(&tasks, roots[i]))
                report_unwakeable(examination, i);
        } else if (unpolled == i) {
            vector_push(&alone, i);
        } else if (unpolled != NO_COROUTINE &&
                   snapshot_users_frame(snapshot, unpolled) != snapshot_users_frame(snapshot, i) &&
                   map_add(&reported, unpolled)) {
            report_unpolled(examination, unpolled, i, &wait);
        }
    }
    vector_each (index, &alone)
        if (map_add(&reported, *index) &&
            wait_reader_read(&reader, &snapshot->coroutines[*index], &wait))
            report_unpolled(examination, (uint32_t)*index, (uint32_t)*index, &wait);
}
