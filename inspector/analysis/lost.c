// Suspended chains that nothing can resume, since nothing points to them.
#include <inttypes.h>

#include "analysis/checks.h"
#include "analysis/groups.h"
#include "analysis/kernel_pointers.h"
#include "analysis/reachability.h"
#include "analysis/waiters.h"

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

static bool waits_in_memory(struct wait_reader *reader, const struct coroutine *coroutine)
{
    struct wait wait;
    return wait_reader_read(reader, coroutine, &wait) &&
           (wait.kind == WAIT_MUTEX || wait.kind == WAIT_SEMAPHORE || wait.kind == WAIT_EVENT ||
            wait.kind == WAIT_CHANNEL);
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
    const char *interface = hidden_kernel_pointers(examination->inspection);
    SCOPED(wait_reader_deinit) struct wait_reader reader = {0};
    struct passed_over in_kernel = {0}, maybe_dead = {0};
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *coroutine = &snapshot->coroutines[i];
        if (!is_lost(reachability, i) || !snapshot_is_leaf(snapshot, i))
            continue;
        if (coroutine->flags & COROUTINE_STATE_INFERRED)
            pass_over(&maybe_dead, coroutine);
        else if (interface && !waits_in_memory(&reader, coroutine))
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
            "a frame that has no block of glibc's malloc to itself can be found without one");
    if (fibers > 0)
        diagnosis_add_caveat(examination->diagnosis, FINDING_LOST, "fibers are not checked");
}

static void describe(struct examination *examination, struct finding *finding, uint32_t leaf,
                     uint64_t bytes)
{
    bool is_one = finding->count == 1;
    finding->message = arena_format(
        examination->arena,
        "%" PRIu64 " chain%s suspended in %s can never resume: nothing outside points to %s "
        "(%zu frame%s, %" PRIu64 " bytes)",
        finding->count, plural(finding->count),
        name_and_place(examination, &examination->snapshot->coroutines[leaf]),
        is_one ? "it" : "them", finding->coroutines.count, plural(finding->coroutines.count),
        bytes);
    cite_chain(examination, finding, leaf,
               "suspended here, and whatever was to resume it has let go");
}

static void report(struct examination *examination, const struct reachability *reachability)
{
    const struct snapshot *snapshot = examination->snapshot;
    SCOPED(chain_groups_deinit) struct chain_groups groups;
    chain_groups_init(&groups, snapshot);
    SCOPED_FREE bool *is_listed = must_allocate(snapshot->count, sizeof(bool));
    SCOPED_FREE struct group {
        struct finding *finding;
        uint64_t bytes;
        uint32_t leaf;
    } *by_path = must_allocate(groups.paths.count, sizeof(*by_path));
    for (uint32_t i = 0; i < snapshot->count; i++) {
        if (!is_lost(reachability, i) || !snapshot_is_leaf(snapshot, i))
            continue;
        struct group *group = &by_path[groups.path_of[i]];
        if (!group->finding)
            *group = (struct group){diagnosis_add(examination->diagnosis, FINDING_LOST), .leaf = i};
        group->finding->count++;
        for (uint32_t at = i; at != NO_COROUTINE && !is_listed[at]; at = snapshot->parents[at]) {
            const struct coroutine *coroutine = &snapshot->coroutines[at];
            is_listed[at] = true;
            vector_push(&group->finding->coroutines, coroutine->address);
            if (!(coroutine->flags & COROUTINE_EMBEDDED) || snapshot->parents[at] == NO_COROUTINE)
                group->bytes += coroutine->point->type->size;
        }
    }
    for (size_t i = 0; i < groups.paths.count; i++)
        if (by_path[i].finding)
            describe(examination, by_path[i].finding, by_path[i].leaf, by_path[i].bytes);
}

static const char *reason_to_skip(struct examination *examination)
{
    struct inspection *inspection = examination->inspection;
    if (inspection->target->lacks_memory)
        return "the core lacks some memory, which may hold the pointers";
    const char *allocator = heap_foreign_allocator(inspection->heap);
    return allocator ? arena_format(examination->arena,
                                    "the program uses %s, whose free memory cannot be told from "
                                    "live memory",
                                    allocator)
                     : NULL;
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
    read_kernel_pointers(examination->inspection->target, &roots);

    SCOPED(reachability_deinit) struct reachability reachability;
    reachability_init(&reachability, examination->inspection, &examination->stacks, &roots);
    mention_unjudged(examination, &reachability);
    if (!any_is_lost(examination->snapshot, &reachability))
        return;
    excuse_the_doubtful(examination, &reachability);
    report(examination, &reachability);
}
