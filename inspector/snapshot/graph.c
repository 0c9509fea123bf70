#include "snapshot/graph.h"

#include "base/map.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "model/models.h"

// What few coroutines have, by index.
struct rare_links {
    struct map other_awaiters; // to an address_vector
    struct map reasons;        // to a constant text
};

enum {
    BATCH_SIZE = 4096, // frames
    // Marks that are used only while linking, and while looking for cycles.
    IS_PLAIN = 1 << 6,
    ON_THIS_WALK = 1 << 6,
    WALKED = 1 << 7,
};

static struct address_vector *other_awaiters(struct snapshot *snapshot, uint32_t index)
{
    struct map_entry *entry = map_insert(&snapshot->rare_links->other_awaiters, index);
    if (!entry->pointer)
        entry->pointer = NEW(struct address_vector);
    snapshot->marks[index] |= SNAPSHOT_MORE_PARENTS;
    return entry->pointer;
}

static void mark_broken(struct snapshot *snapshot, uint32_t index, const char *reason)
{
    snapshot->marks[index] |= SNAPSHOT_BROKEN;
    map_insert(&snapshot->rare_links->reasons, index)->pointer = (void *)reason;
}

// Nearly every link is of this kind, so it decides how long a million frames take. It changes only
// what is this frame's own, so many threads may call it.
static bool link_plain_frame(const struct snapshot *snapshot, uint32_t index)
{
    struct coroutine *child = &snapshot->coroutines[index];
    struct model *model = coroutine_model(child);
    snapshot->parents[index] = NO_COROUTINE;
    if (!model->ops->is_plain_link || child->state != COROUTINE_SUSPENDED)
        return false;
    uint32_t found = frame_table_find(snapshot->table, child->memo[0], index - (index > 0));
    if (found == NO_COROUTINE || found == index)
        return model->ops->is_plain_root && model->ops->is_plain_root(model, child);
    const struct coroutine *parent = &snapshot->coroutines[found];
    if (parent->state != COROUTINE_SUSPENDED || coroutine_model(parent) != model ||
        !model->ops->is_plain_link(model, child, parent))
        return false;
    snapshot->parents[index] = found;
    return true;
}

static void link_frame(struct snapshot *snapshot, uint32_t index, struct address_vector *awaiters,
                       const uint32_t *near)
{
    if (link_plain_frame(snapshot, index))
        return;
    awaiters->count = 0;
    const char *reason = coroutine_awaiters(&snapshot->coroutines[index], awaiters);
    vector_each (address, awaiters) {
        uint32_t parent = frame_table_find(snapshot->table, *address, *near);
        if (parent == NO_COROUTINE) {
            reason = "its continuation is not a live coroutine";
        } else if (snapshot->parents[index] == NO_COROUTINE) {
            snapshot->parents[index] = parent;
        } else {
            struct address_vector *others = other_awaiters(snapshot, index);
            vector_push(others, *address);
        }
    }
    if (reason && snapshot->parents[index] == NO_COROUTINE)
        mark_broken(snapshot, index, reason);
}

static void cut_cycle(struct snapshot *snapshot, uint32_t index)
{
    struct address_vector *others = other_awaiters(snapshot, index);
    vector_push(others, snapshot->coroutines[snapshot->parents[index]].address);
    snapshot->parents[index] = NO_COROUTINE;
    mark_broken(snapshot, index, "the chain runs in a cycle");
}

static void cut_cycles_from(struct snapshot *snapshot, uint32_t start)
{
    uint8_t *marks = snapshot->marks;
    uint32_t at = start, last = start;
    for (; at != NO_COROUTINE && !(marks[at] & (ON_THIS_WALK | WALKED));
         at = snapshot->parents[at]) {
        marks[at] |= ON_THIS_WALK;
        last = at;
    }
    if (at != NO_COROUTINE && !(marks[at] & WALKED))
        cut_cycle(snapshot, last);
    for (at = start; at != NO_COROUTINE && !(marks[at] & WALKED); at = snapshot->parents[at])
        marks[at] |= WALKED;
}

static bool is_under_way(const struct coroutine *coroutine)
{
    return coroutine->state == COROUTINE_SUSPENDED || coroutine->state == COROUTINE_RUNNING;
}

// Returns whether the parent has another child.
static bool add_child(uint8_t *mark)
{
    bool has_sibling = *mark & SNAPSHOT_HAS_CHILD;
    *mark |= has_sibling ? SNAPSHOT_MORE_CHILDREN : SNAPSHOT_HAS_CHILD;
    return has_sibling;
}

static bool mark_parent(struct snapshot *snapshot, uint32_t index)
{
    return snapshot->parents[index] != NO_COROUTINE && is_under_way(&snapshot->coroutines[index]) &&
           add_child(&snapshot->marks[snapshot->parents[index]]);
}

// One that is yet to start may stand between a child and its parent, to change threads.
static void mark_past_go_betweens(struct snapshot *snapshot)
{
    uint8_t *marks = snapshot->marks;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        uint32_t at = i;
        while (snapshot->coroutines[at].state == COROUTINE_UNSTARTED &&
               marks[at] & SNAPSHOT_HAS_CHILD && (at = snapshot->parents[at]) != NO_COROUTINE &&
               !(marks[at] & SNAPSHOT_HAS_CHILD))
            marks[at] |= SNAPSHOT_HAS_CHILD;
    }
}

// A parent may have stopped waiting for one child, and gone on to await another.
static void doubt_rivals(struct snapshot *snapshot)
{
    for (uint32_t i = 0; i < snapshot->count; i++)
        if (snapshot->coroutines[i].flags & COROUTINE_LINK_PRESUMED &&
            snapshot->parents[i] != NO_COROUTINE &&
            snapshot->marks[snapshot->parents[i]] & SNAPSHOT_MORE_CHILDREN)
            snapshot->coroutines[i].flags |= COROUTINE_LINKS_INFERRED;
}

static void cut_cycles(struct snapshot *snapshot)
{
    size_t broken_before = snapshot->rare_links->reasons.count;
    for (uint32_t i = 0; i < snapshot->count; i++)
        cut_cycles_from(snapshot, i);
    bool any_cut = snapshot->rare_links->reasons.count > broken_before;
    uint8_t *marks = snapshot->marks;
    uint8_t kept = (uint8_t) ~(ON_THIS_WALK | WALKED |
                               (any_cut ? SNAPSHOT_HAS_CHILD | SNAPSHOT_MORE_CHILDREN : 0));
    for (uint32_t i = 0, count = snapshot->count; i < count; i++)
        marks[i] &= kept;
    for (uint32_t i = 0; any_cut && i < snapshot->count; i++)
        mark_parent(snapshot, i);
}

// The first batch is left out: it has been linked in full, from which the models have learned.
static void link_plain_batch(void *context, size_t batch, __attribute__((unused)) size_t worker)
{
    const struct snapshot *snapshot = context;
    uint64_t first = (batch + 1) * BATCH_SIZE, end = min_u64(first + BATCH_SIZE, snapshot->count);
    for (uint32_t i = (uint32_t)first; i < end; i++)
        if (!(snapshot->coroutines[i].flags & COROUTINE_STATE_INFERRED) &&
            link_plain_frame(snapshot, i))
            snapshot->marks[i] |= IS_PLAIN;
}

void snapshot_init(struct snapshot *snapshot, struct frame_table *table, uint32_t *near)
{
    uint32_t count = (uint32_t)table->frames.count;
    *snapshot = (struct snapshot){
        .coroutines = table->frames.items,
        .count = count,
        .parents = must_allocate(count, sizeof(*snapshot->parents)),
        .marks = must_allocate(count, sizeof(*snapshot->marks)),
        .table = table,
        .rare_links = NEW(struct rare_links),
    };
    SCOPED(vector_deinit) struct address_vector awaiters = {0};
    bool any_links_up = false, any_links_down = false, any_siblings = false, any_go_between = false;
    uint8_t *marks = snapshot->marks;
    const uint32_t *parents = snapshot->parents;
    for (uint32_t i = 0; i < count; i++) {
        if (i == BATCH_SIZE)
            parallel_for((count - 1) / BATCH_SIZE, link_plain_batch, snapshot);
        if (marks[i] & IS_PLAIN) {
            marks[i] &= (uint8_t)~IS_PLAIN;
            any_siblings |= parents[i] != NO_COROUTINE && add_child(&marks[parents[i]]);
        } else {
            *near = i;
            link_frame(snapshot, i, &awaiters, near);
            any_siblings |= mark_parent(snapshot, i);
            snapshot->has_doubtful_state |=
                snapshot->coroutines[i].flags & COROUTINE_STATE_INFERRED;
            any_go_between |= parents[i] != NO_COROUTINE &&
                              snapshot->coroutines[parents[i]].state == COROUTINE_UNSTARTED;
        }
        any_links_up |= parents[i] >= i && parents[i] != NO_COROUTINE;
        any_links_down |= parents[i] <= i;
        progress_step("linking coroutines", i, count);
    }
    if (any_siblings)
        doubt_rivals(snapshot);
    if (any_links_up && any_links_down)
        cut_cycles(snapshot);
    if (any_go_between)
        mark_past_go_betweens(snapshot);
}

void snapshot_deinit(struct snapshot *snapshot)
{
    struct rare_links *links = snapshot->rare_links;
    if (links) {
        map_each (entry, &links->other_awaiters) {
            vector_deinit(entry->pointer);
            free(entry->pointer);
        }
        map_deinit(&links->other_awaiters);
        map_deinit(&links->reasons);
    }
    free(links);
    free(snapshot->parents);
    free(snapshot->marks);
    *snapshot = (struct snapshot){0};
}

uint32_t snapshot_find(const struct snapshot *snapshot, uint64_t address)
{
    return frame_table_find(snapshot->table, address, NO_COROUTINE);
}

uint32_t snapshot_find_holder(const struct snapshot *snapshot, uint64_t address)
{
    return frame_table_holder(snapshot->table, address);
}

void snapshot_awaiters(const struct snapshot *snapshot, uint32_t index, struct address_vector *out)
{
    if (snapshot->parents[index] != NO_COROUTINE)
        vector_push(out, snapshot->coroutines[snapshot->parents[index]].address);
    if (!(snapshot->marks[index] & SNAPSHOT_MORE_PARENTS))
        return;
    const struct address_vector *others = map_get(&snapshot->rare_links->other_awaiters, index);
    vector_each (address, others)
        vector_push(out, *address);
}

static uint32_t *find_roots(const struct snapshot *snapshot, uint32_t ending_flags)
{
    const uint32_t *parents = snapshot->parents;
    uint32_t *roots = must_allocate(snapshot->count, sizeof(*roots));
    for (uint32_t i = 0; i < snapshot->count; i++)
        roots[i] = parents[i] == NO_COROUTINE || snapshot->coroutines[i].flags & ending_flags
                       ? i
                       : NO_COROUTINE;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        uint32_t known = i;
        while (roots[known] == NO_COROUTINE)
            known = parents[known];
        for (uint32_t at = i; at != known; at = parents[at])
            roots[at] = roots[known];
    }
    return roots;
}

uint32_t *snapshot_roots(const struct snapshot *snapshot)
{
    return find_roots(snapshot, 0);
}

uint32_t *snapshot_task_roots(const struct snapshot *snapshot)
{
    return find_roots(snapshot, COROUTINE_STARTS_TASK);
}

const char *snapshot_broken_reason(const struct snapshot *snapshot, uint32_t index)
{
    return map_get(&snapshot->rare_links->reasons, index);
}
