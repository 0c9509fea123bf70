// Are there suspended chains that nothing can resume, since nothing points to them?
#include <inttypes.h>

#include "analysis/doctor/sent_handles.h"
#include "analysis/memory/reachability.h"

static bool is_lost(const struct reachability *reachability, uint32_t index)
{
    uint8_t marks = reachability->marks.items[reachability->tree_of[index]];
    return (marks & (NODE_SUSPECT | NODE_REACHED)) == NODE_SUSPECT;
}

static bool any_is_lost(const struct snapshot *snapshot, const struct reachability *reachability)
{
    for (uint32_t i = 0; i < snapshot->count; i++)
        if (is_lost(reachability, i))
            return true;
    return false;
}

// Chains that were passed over for one reason.
struct passed_over {
    uint64_t count;
    const struct coroutine *example;
};

static void pass_over(struct passed_over *passed, const struct coroutine *coroutine)
{
    if (passed->count++ == 0)
        passed->example = coroutine;
}

static void mention(struct examination *examination, const struct passed_over *passed,
                    const char *reason)
{
    if (passed->count > 0)
        diagnosis_add_caveat(examination->diagnosis, FINDING_LOST,
                             "no pointer was seen to %" PRIu64 " chain%s, %s %s, but %s",
                             passed->count, plural(passed->count),
                             passed->count == 1 ? "in" : "such as one in",
                             name_and_place(examination, passed->example), reason);
}

static void excuse_the_doubtful(struct examination *examination, struct reachability *reachability)
{
    const struct snapshot *snapshot = examination->snapshot;
    const char *interface =
        kernel_pointers_hidden(examination->inspection, &examination->kernel_pointers);

    struct passed_over in_kernel = {0}, maybe_dead = {0};
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *coroutine = &snapshot->coroutines[i];
        if (!is_lost(reachability, i) || !snapshot_is_leaf(snapshot, i))
            continue;
        if (coroutine->flags & COROUTINE_STATE_INFERRED)
            pass_over(&maybe_dead, coroutine);
        else if (interface && !(examination->leaves.traits[i] & LEAF_WAITS_IN_MEMORY))
            pass_over(&in_kernel, coroutine);
        else
            continue;
        reachability->marks.items[reachability->tree_of[i]] |= NODE_REACHED;
    }
    reachability_spread(reachability);
    mention(examination, &maybe_dead, "such a frame may have been destroyed");
    if (interface)
        mention(examination, &in_kernel,
                arena_format(examination->arena, "the kernel may hold one for %s%s", interface,
                             strcmp(interface, "epoll") == 0
                                 ? "; `coro doctor -p PID` can read those"
                                 : ""));
}

static void mention_unjudged(struct examination *examination,
                             const struct reachability *reachability)
{
    const struct snapshot *snapshot = examination->snapshot;
    struct passed_over unjudged = {0};
    uint64_t fibers = 0;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        if (!snapshot_is_leaf(snapshot, i))
            continue;
        fibers += coroutine_is_stackful(&snapshot->coroutines[i]);
        if (reachability->marks.items[reachability->tree_of[i]] & NODE_UNJUDGED)
            pass_over(&unjudged, &snapshot->coroutines[i]);
    }
    mention(examination, &unjudged,
            "a frame that has no block of the allocator's to itself can be found without one");
    if (fibers > 0)
        diagnosis_add_caveat(examination->diagnosis, FINDING_LOST, "fibers are not checked");
}

struct loss {
    struct finding *finding;
    uint32_t leaf;
    uint64_t bytes;
};

static void describe(struct examination *examination, const struct loss *loss)
{
    struct finding *finding = loss->finding;
    size_t frames = finding->coroutines.count;
    finding->message = arena_format(
        examination->arena,
        "%" PRIu64 " chain%s suspended in %s %s never resume: nothing outside points to %s "
        "(%zu frame%s, %" PRIu64 " bytes)",
        finding->count, plural(finding->count),
        name_and_place(examination, &examination->snapshot->coroutines[loss->leaf]),
        finding->to_settle ? "may" : "can", finding->count == 1 ? "it" : "them", frames,
        plural(frames), loss->bytes);
    cite_chain(examination, finding, loss->leaf,
               finding->to_settle ? "no pointer to it is in memory"
                                  : "whatever was to resume it has let go of it");
}

// Chains are alike if they start and end alike, however deep they are.
static uint64_t shape_of(const struct snapshot *snapshot, uint32_t leaf, uint32_t root)
{
    uint32_t parent = leaf == root ? leaf : snapshot->parents[leaf];
    uint64_t shape = hash_scramble((uintptr_t)snapshot->coroutines[leaf].point);
    shape = hash_mix(shape, (uintptr_t)snapshot->coroutines[parent].point);
    return hash_mix(shape, (uintptr_t)snapshot->coroutines[root].point);
}

// What would settle whether a chain is lost, or NULL if it is.
static const char *doubt_about(struct examination *examination, uint32_t leaf, struct map *senders)
{
    const struct suspend_point *point = examination->snapshot->coroutines[leaf].point;
    if (examination->inspection->target->has_run_unseen)
        return "the process ran while it was searched, so a pointer may have moved: use "
               "--full-pause";
    struct map_entry *sends = map_insert(senders, (uintptr_t)point);
    if (!sends->number)
        sends->number = 1 + may_send_handle(examination, point);
    return sends->number == 2 && !(examination->leaves.traits[leaf] & LEAF_WAITS_IN_MEMORY)
               ? "it writes to a descriptor as it suspends, so its handle may be in a pipe or a "
                 "socket: "
                 "see whether it is still there a little later"
               : NULL;
}

// A search of a process that runs on misses pointers that move, but seldom the same one twice.
static void compare_with_rehearsal(struct examination *examination,
                                   struct reachability *reachability)
{
    const struct snapshot *snapshot = examination->snapshot;
    struct inspection *inspection = examination->inspection;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        uint64_t key =
            hash_mix(snapshot->coroutines[i].address, (uintptr_t)snapshot->coroutines[i].point);
        if (!is_lost(reachability, i))
            continue;
        if (inspection->target->is_rehearsing)
            map_add(&inspection->lost_in_rehearsal, key);
        else if (inspection->target->has_run_unseen &&
                 !map_find(&inspection->lost_in_rehearsal, key))
            reachability->marks.items[reachability->tree_of[i]] |= NODE_REACHED;
    }
}

static void report(struct examination *examination, const struct reachability *reachability)
{
    const struct snapshot *snapshot = examination->snapshot;
    SCOPED_FREE uint32_t *roots = snapshot_roots(snapshot);
    SCOPED_FREE bool *is_listed = must_allocate(snapshot->count, sizeof(bool));
    SCOPED(map_deinit) struct map losses = {0}, senders = {0};
    for (uint32_t i = 0; i < snapshot->count; i++) {
        if (!is_lost(reachability, i) || !snapshot_is_leaf(snapshot, i))
            continue;
        uint64_t shape = shape_of(snapshot, i, roots[i]);
        struct loss first = {count_doubtful_case(examination, FINDING_LOST, shape,
                                                 doubt_about(examination, i, &senders)),
                             i};
        struct map_entry *entry = map_insert(&losses, (uintptr_t)first.finding);
        if (!entry->pointer)
            entry->pointer = arena_copy(examination->arena, &first, 1, sizeof(first));
        struct loss *loss = entry->pointer;
        for (uint32_t at = i; at != NO_COROUTINE && !is_listed[at]; at = snapshot->parents[at]) {
            const struct coroutine *coroutine = &snapshot->coroutines[at];
            is_listed[at] = true;
            vector_push(&loss->finding->coroutines, coroutine->address);
            if (!(coroutine->flags & COROUTINE_EMBEDDED) || at == roots[i])
                loss->bytes += coroutine->point->type->size;
        }
    }
    map_each (entry, &losses)
        describe(examination, entry->pointer);
}

static const char *reason_to_skip(struct examination *examination)
{
    struct inspection *inspection = examination->inspection;
    if (inspection->target->lacks_memory)
        return "the core lacks some memory, which may hold the pointers";
    return heap_is_readable(inspection->heap)
               ? NULL
               : "the allocator's records cannot be read, so free memory cannot be told from live "
                 "memory";
}

void check_lost(struct examination *examination)
{
    if (examination->snapshot->count == 0)
        return;
    const char *reason = reason_to_skip(examination);
    if (reason) {
        skip_check(examination, FINDING_LOST, reason);
        return;
    }
    SCOPED(vector_deinit) struct address_vector roots = {0};
    vector_each (value, &examination->stacks.register_values)
        vector_push(&roots, *value);
    vector_each (value, &examination->kernel_pointers.values)
        vector_push(&roots, *value);

    SCOPED(reachability_deinit) struct reachability reachability;
    reachability_init(&reachability, examination->inspection, &examination->stacks, &roots,
                      examination->leaves.traits);
    mention_unjudged(examination, &reachability);
    if (!any_is_lost(examination->snapshot, &reachability))
        return;
    compare_with_rehearsal(examination, &reachability);
    excuse_the_doubtful(examination, &reachability);
    report(examination, &reachability);
}
