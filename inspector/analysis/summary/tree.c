#include "analysis/summary/tree.h"

#include "analysis/summary/census.h"
#include "analysis/summary/groups.h"
#include "base/progress.h"

enum {
    // Of a chain with no branch, these many levels are kept at each end.
    KEPT_LEVELS = 12,
    LONGEST_WHOLE_CHAIN = 40,
};

struct branch {
    uint32_t weight; // the coroutines in its subtree
    uint32_t spawned_count, inferred_count;
    uint32_t first_child, next_sibling;
    struct tree_tasks *tasks;
};

struct root_task {
    uint32_t root;
    const char *name;
    struct source_place spawned_at;
};

struct builder {
    struct tree *tree;
    const struct snapshot *snapshot;
    uint32_t *parents; // the snapshot's, with a spawner where nothing awaits
    struct {
        VECTOR_OF(struct root_task);
    } tasks;
    struct chain_groups groups;
    struct branch *branches; // one for each path
    uint32_t first_root;
};

static void link_spawners(struct builder *builder)
{
    const struct snapshot *snapshot = builder->snapshot;
    SCOPED_FREE uint32_t *tops = NULL;
    builder->parents = must_allocate(snapshot->count, sizeof(uint32_t));
    for (uint32_t i = 0; i < snapshot->count; i++) {
        struct task_info task = {0};
        progress_step("reading tasks", i, snapshot->count);
        builder->parents[i] = snapshot->parents[i];
        if (snapshot->parents[i] != NO_COROUTINE || snapshot->marks[i] & SNAPSHOT_LEFT_OUT ||
            !coroutine_task(&snapshot->coroutines[i], &builder->tree->arena, &task))
            continue;
        vector_push(&builder->tasks, (struct root_task){i, task.name, task.spawned_at});
        uint32_t spawner = task.parent ? snapshot_find(snapshot, task.parent) : NO_COROUTINE;
        if (spawner == NO_COROUTINE || snapshot->marks[spawner] & SNAPSHOT_LEFT_OUT)
            continue;
        tops = tops ? tops : snapshot_roots(snapshot);
        // A task may await the one that spawned it, and a tree has no room for both links.
        uint32_t top = find_set(tops, spawner);
        if (top != i) {
            builder->parents[i] = spawner;
            tops[i] = top;
        }
    }
}

// Fibers that wait on the same line would look alike, whatever else their stacks hold.
static struct coroutine *with_shared_points(const struct snapshot *snapshot)
{
    SCOPED(census_deinit) struct census census;
    census_init(&census, snapshot);
    struct coroutine *copy = must_allocate(snapshot->count, sizeof(*copy));
    for (uint32_t i = 0; i < snapshot->count; i++) {
        copy[i] = snapshot->coroutines[i];
        copy[i].point = snapshot->coroutines[census.sites.items[census.site_of[i]].sample].point;
    }
    return copy;
}

static void fold_siblings(struct builder *builder)
{
    struct snapshot view = *builder->snapshot;
    SCOPED_FREE struct coroutine *shared = has_stackful(&view) ? with_shared_points(&view) : NULL;
    view.coroutines = shared ? shared : view.coroutines;
    view.parents = builder->parents;
    chain_groups_init(&builder->groups, &view);
}

static void add_task(struct builder *builder, const struct root_task *task)
{
    struct branch *branch = &builder->branches[builder->groups.path_of[task->root]];
    if (!branch->tasks) {
        branch->tasks = ARENA_NEW(&builder->tree->arena, struct tree_tasks);
        branch->tasks->spawned_at = task->spawned_at;
    }
    struct tree_tasks *tasks = branch->tasks;
    if (tasks->spawned_at.line != task->spawned_at.line ||
        !same_string(tasks->spawned_at.file, task->spawned_at.file))
        tasks->spawned_at = (struct source_place){0};
    if (!task->name || tasks->has_more_names)
        return;
    for (size_t i = 0; i < tasks->name_count; i++)
        if (strcmp(tasks->names[i], task->name) == 0)
            return;
    if (tasks->name_count < TREE_NAME_LIMIT)
        tasks->names[tasks->name_count++] = task->name;
    else
        tasks->has_more_names = true;
}

static void measure_branches(struct builder *builder)
{
    const struct snapshot *snapshot = builder->snapshot;
    const struct chain_path *paths = builder->groups.paths.items;
    struct branch *branches = builder->branches =
        must_allocate(builder->groups.paths.count, sizeof(*branches));
    for (uint32_t i = 0; i < snapshot->count; i++) {
        if (builder->groups.path_of[i] == NO_PATH)
            continue;
        struct branch *branch = &branches[builder->groups.path_of[i]];
        branch->spawned_count += builder->parents[i] != snapshot->parents[i];
        branch->inferred_count += !!(snapshot->coroutines[i].flags & COROUTINE_STATE_INFERRED);
    }
    vector_each (task, &builder->tasks)
        add_task(builder, task);
    for (size_t path = 0; path < builder->groups.paths.count; path++)
        branches[path].first_child = NO_PATH;
    for (uint32_t path = (uint32_t)builder->groups.paths.count; path-- > 0;) {
        uint32_t outer = paths[path].outer;
        uint32_t *first = outer == NO_PATH ? &builder->first_root : &branches[outer].first_child;
        branches[path].next_sibling = *first;
        *first = path;
        branches[path].weight += paths[path].frame_count;
        if (outer != NO_PATH)
            branches[outer].weight += branches[path].weight;
    }
}

struct pending {
    uint32_t weight, path, parent, levels_skipped;
    bool is_last;
};

struct pending_vector {
    VECTOR_OF(struct pending);
};

static int compare_lightest_first(const void *left, const void *right)
{
    const struct pending *a = left, *b = right;
    return a->weight != b->weight ? compare_u64(a->weight, b->weight)
                                  : compare_u64(b->path, a->path);
}

static void push_siblings(const struct builder *builder, uint32_t first, uint32_t parent,
                          struct pending_vector *stack)
{
    size_t start = stack->count;
    for (uint32_t path = first; path != NO_PATH; path = builder->branches[path].next_sibling)
        vector_push(stack, (struct pending){builder->branches[path].weight, path, parent});
    if (stack->count == start)
        return;
    qsort(stack->items + start, stack->count - start, sizeof(*stack->items),
          compare_lightest_first);
    stack->items[start].is_last = true;
}

static uint32_t only_child(const struct builder *builder, uint32_t path)
{
    uint32_t child = builder->branches[path].first_child;
    return child != NO_PATH && builder->branches[child].next_sibling == NO_PATH ? child : NO_PATH;
}

static uint32_t add_node(struct builder *builder, struct pending pending)
{
    struct tree *tree = builder->tree;
    const struct chain_path *path = &builder->groups.paths.items[pending.path];
    const struct branch *branch = &builder->branches[pending.path];
    vector_push(
        &tree->nodes,
        (struct tree_node){
            .sample = &builder->snapshot->coroutines[path->member],
            .parent = pending.parent,
            .depth = pending.parent == NO_NODE ? 0 : tree->nodes.items[pending.parent].depth + 1,
            .count = path->frame_count,
            .spawned_count = branch->spawned_count,
            .inferred_count = branch->inferred_count,
            .levels_skipped = pending.levels_skipped,
            .is_last = pending.is_last,
            .broken_reason = snapshot_broken_reason(builder->snapshot, path->member),
            .tasks = branch->tasks,
        });
    return (uint32_t)tree->nodes.count - 1;
}

// Adds a node and the chain of only children below it. Returns the last one's path.
static uint32_t add_chain(struct builder *builder, struct pending top, bool is_whole)
{
    uint32_t length = 1;
    for (uint32_t path = top.path; (path = only_child(builder, path)) != NO_PATH;)
        length++;
    is_whole |= length <= LONGEST_WHOLE_CHAIN;
    uint32_t node = add_node(builder, top), path = top.path, skipped = 0;
    for (uint32_t level = 1; level < length; level++) {
        path = only_child(builder, path);
        if (!is_whole && level >= KEPT_LEVELS && level < length - KEPT_LEVELS) {
            skipped++;
            continue;
        }
        node = add_node(builder, (struct pending){0, path, node, skipped, true});
        skipped = 0;
    }
    return path;
}

void tree_init(struct tree *tree, struct inspection *inspection, bool keeps_long_chains)
{
    *tree = (struct tree){0};
    struct builder builder = {tree, inspection_snapshot(inspection), .first_root = NO_PATH};
    link_spawners(&builder);
    fold_siblings(&builder);
    measure_branches(&builder);

    SCOPED(vector_deinit) struct pending_vector stack = {0};
    push_siblings(&builder, builder.first_root, NO_NODE, &stack);
    while (stack.count > 0) {
        uint32_t last = add_chain(&builder, stack.items[--stack.count], keeps_long_chains);
        push_siblings(&builder, builder.branches[last].first_child, (uint32_t)tree->nodes.count - 1,
                      &stack);
    }
    free(builder.parents);
    free(builder.branches);
    vector_deinit(&builder.tasks);
    chain_groups_deinit(&builder.groups);
}

void tree_deinit(struct tree *tree)
{
    vector_deinit(&tree->nodes);
    arena_deinit(&tree->arena);
}
