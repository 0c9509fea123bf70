#include "analysis/summary/groups.h"

#include <assert.h>
#include <string.h>

#include "base/map.h"
#include "model/models.h"

enum {
    RECENT_STEPS = 256
};

// One way to lengthen a path.
struct step {
    const struct suspend_point *point;
    uint32_t outer;
    uint32_t variant; // the state, and whether the chain is broken here
    uint32_t path;
};

struct grouping {
    struct chain_groups *groups;
    const struct snapshot *snapshot;
    struct map kinds; // from a point and a variant to a small number
    struct map paths; // from that number and an outer path to a path
    struct step recent[RECENT_STEPS];
};

static uint32_t find_or_add_path(struct grouping *grouping, const struct step *step, uint32_t index)
{
    // The top byte of a pointer is free.
    const struct suspend_point *point = step->point;
    uint64_t place = point->likeness ? point->likeness : (uintptr_t)point;
    struct map_entry *kind = map_insert(&grouping->kinds, place ^ (uint64_t)step->variant << 56);
    if (!kind->number)
        kind->number = grouping->kinds.count;

    struct chain_groups *groups = grouping->groups;
    struct map_entry *entry = map_insert(&grouping->paths, kind->number << 32 | step->outer);
    if (!entry->number) {
        uint32_t depth = step->outer == NO_PATH ? 1 : groups->paths.items[step->outer].depth + 1;
        vector_push(&groups->paths,
                    (struct chain_path){.outer = step->outer, .member = index, .depth = depth});
        entry->number = groups->paths.count;
    }
    return (uint32_t)entry->number - 1;
}

// Returns its path.
static inline uint32_t place_coroutine(struct grouping *grouping, uint32_t index, uint32_t outer)
{
    const struct snapshot *snapshot = grouping->snapshot;
    const struct coroutine *coroutine = &snapshot->coroutines[index];
    uint32_t variant = coroutine->state << 1 | !!(snapshot->marks[index] & SNAPSHOT_BROKEN);
    const struct suspend_point *point = coroutine->point;
    struct step *step = &grouping->recent[hash_scramble((uintptr_t)point + outer) % RECENT_STEPS];
    if (step->outer != outer || step->variant != variant || step->point != point) {
        *step = (struct step){point, outer, variant};
        step->path = find_or_add_path(grouping, step, index);
    }
    grouping->groups->path_of[index] = step->path;

    struct chain_path *path = &grouping->groups->paths.items[step->path];
    path->frame_count++;
    if (!snapshot_is_leaf(snapshot, index))
        return step->path;
    // The member is one that is certainly alive, if there is any.
    bool is_inferred = coroutine->flags & COROUTINE_STATE_INFERRED;
    if (path->chain_count == 0 || (!is_inferred && path->inferred_count == path->chain_count))
        path->member = index;
    path->chain_count++;
    path->inferred_count += is_inferred;
    return step->path;
}

static int compare_rank(const void *left, const void *right, void *context)
{
    const struct chain_path *paths = context;
    const struct chain_path *a = &paths[*(const uint32_t *)left];
    const struct chain_path *b = &paths[*(const uint32_t *)right];
    int by_count = compare_u64(b->chain_count, a->chain_count);
    return by_count ? by_count : compare_u64(a->member, b->member);
}

void chain_groups_init(struct chain_groups *groups, const struct snapshot *snapshot)
{
    *groups = (struct chain_groups){.path_of = must_allocate(snapshot->count, sizeof(uint32_t))};
    static_assert(NO_PATH == UINT32_MAX, "all of its bytes are the same");
    memset(groups->path_of, 0xff, snapshot->count * sizeof(uint32_t));

    struct grouping grouping = {.groups = groups, .snapshot = snapshot};
    SCOPED(vector_deinit) struct {
        VECTOR_OF(uint32_t);
    } unplaced = {0};
    for (uint32_t i = 0; i < snapshot->count; i++) {
        if (groups->path_of[i] != NO_PATH || snapshot->marks[i] & SNAPSHOT_LEFT_OUT)
            continue;
        uint32_t at = snapshot->parents[i];
        for (; at != NO_COROUTINE && groups->path_of[at] == NO_PATH; at = snapshot->parents[at])
            vector_push(&unplaced, at);
        uint32_t outer = at == NO_COROUTINE ? NO_PATH : groups->path_of[at];
        while (unplaced.count > 0)
            outer = place_coroutine(&grouping, unplaced.items[--unplaced.count], outer);
        place_coroutine(&grouping, i, outer);
    }
    map_deinit(&grouping.kinds);
    map_deinit(&grouping.paths);

    for (uint32_t i = 0; i < groups->paths.count; i++)
        if (groups->paths.items[i].chain_count > 0)
            vector_push(&groups->ranked, i);
    if (groups->ranked.count > 1)
        qsort_r(groups->ranked.items, groups->ranked.count, sizeof(uint32_t), compare_rank,
                groups->paths.items);
}

uint32_t snapshot_users_frame(const struct snapshot *snapshot, uint32_t innermost)
{
    for (uint32_t at = innermost; at != NO_COROUTINE; at = snapshot->parents[at])
        if (!point_library(snapshot->coroutines[at].point))
            return at;
    return innermost;
}

void chain_groups_deinit(struct chain_groups *groups)
{
    vector_deinit(&groups->paths);
    vector_deinit(&groups->ranked);
    free(groups->path_of);
}
