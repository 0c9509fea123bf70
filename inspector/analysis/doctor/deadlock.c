// Do coroutines and threads wait for each other in a cycle?
#include "analysis/doctor/deadlock.h"

static uint32_t node_of_thread(const struct search *search, const struct thread *thread)
{
    return search->snapshot->count +
           (uint32_t)(thread - search->examination->inspection->target->threads.items);
}

static void add_edge(struct search *search, uint32_t from, uint32_t to)
{
    vector_push(&search->graph.edges, (struct edge){from, to});
}

static void add_thread_waits(struct search *search)
{
    for (uint32_t node = search->snapshot->count; node < search->graph.node_count; node++) {
        const struct thread_wait *wait = thread_wait_at(search, node);
        if (wait->has_timeout)
            continue;
        if (wait->owner)
            add_edge(search, node, node_of_thread(search, wait->owner));
        else if (wait->ended_owner) // as for a coroutine: see leaf_waits.h
            add_edge(search, node, node);
    }
}

static void add_running(struct search *search)
{
    struct inspection *inspection = search->examination->inspection;
    const struct running_coroutine *running;
    for (size_t i = tracer_running(inspection->tracer, &running); i-- > 0;) {
        uint32_t index = snapshot_find(search->snapshot, running[i].coroutine->address);
        if (index != NO_COROUTINE && running[i].trace->thread)
            add_edge(search, index, node_of_thread(search, running[i].trace->thread));
    }
}

static void add_await(struct search *search, uint32_t parent, uint32_t child, bool *has_child)
{
    const struct coroutine *awaiting = &search->snapshot->coroutines[parent];
    struct wait wait;
    // A promise that points into its own frame is common, and a task that awaits itself is not.
    if (awaiting->state != COROUTINE_SUSPENDED || parent == child)
        return;
    // A select has branches that are no coroutines. Models that link from parent to child know
    // them.
    if (coroutine_model(awaiting)->ops->children && !has_child[parent] &&
        wait_reader_read(&search->reader, awaiting, &wait) && wait.may_end_alone)
        return;
    add_edge(search, parent, child);
    search->graph.needs_only_one[parent] |= has_child[parent];
    has_child[parent] = true;
}

static void add_awaits(struct search *search)
{
    const struct snapshot *snapshot = search->snapshot;
    SCOPED_FREE bool *has_child = must_allocate(snapshot->count, sizeof(bool));
    SCOPED(vector_deinit) struct address_vector awaiters = {0};
    for (uint32_t i = 0; i < snapshot->count; i++) {
        enum coroutine_state state = snapshot->coroutines[i].state;
        if (state == COROUTINE_FINISHED)
            continue;
        if (!(snapshot->marks[i] & SNAPSHOT_MORE_PARENTS)) {
            if (snapshot->parents[i] != NO_COROUTINE)
                add_await(search, snapshot->parents[i], i, has_child);
            continue;
        }
        awaiters.count = 0;
        snapshot_awaiters(snapshot, i, &awaiters);
        vector_each (address, &awaiters)
            add_await(search, snapshot_find(snapshot, *address), i, has_child);
    }
    // Of several children any one may be enough, unless the model knows that all are needed.
    for (uint32_t i = 0; i < snapshot->count; i++) {
        struct wait wait;
        if (has_child[i] && search->graph.needs_only_one[i] &&
            wait_reader_read(&search->reader, &snapshot->coroutines[i], &wait))
            search->graph.needs_only_one[i] = wait.kind != WAIT_JOIN;
    }
}

// False if no cycle is possible, since the snapshot's chains alone have none.
static bool build_graph(struct search *search)
{
    const struct snapshot *snapshot = search->snapshot;
    const struct leaf_waits *leaves = &search->examination->leaves;
    bool has_other_awaiters = false;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        has_other_awaiters |= snapshot->marks[i] & SNAPSHOT_MORE_PARENTS;
        if (leaves->traits[i] & LEAF_NEEDS_ONLY_ONE)
            search->graph.needs_only_one[i] = true;
    }
    vector_each (edge, &leaves->dependencies)
        add_edge(search, edge->from, edge->to);
    add_thread_waits(search);
    if (search->graph.edges.count == 0 && !has_other_awaiters)
        return false;
    add_running(search);
    add_awaits(search);
    return true;
}

// A cycle through such a lock would be missed.
static void admit_unknown_holders(struct examination *examination)
{
    struct inspection *inspection = examination->inspection;
    size_t count = 0, thread_count = inspection->target->threads.count;
    for (size_t i = 0; i < thread_count; i++) {
        const struct thread_wait *wait = &examination->thread_waits[i];
        count +=
            wait->kind == THREAD_LOCKS && !wait->has_timeout && !wait->owner && !wait->ended_owner;
    }
    if (thread_count > 0 && !libc_is_known(inspection->libc))
        skip_check(
            examination, FINDING_DEADLOCK,
            "the C library was not recognised, so threads' locks and joins cannot be followed");
    else if (count > 0)
        skip_check(examination, FINDING_DEADLOCK,
                   arena_format(examination->arena,
                                "%zu thread%s for a lock whose holder is not known", count,
                                count == 1 ? " waits" : "s wait"));
}

void check_deadlock(struct examination *examination)
{
    admit_unknown_holders(examination);
    struct search search = {.examination = examination, .snapshot = examination->snapshot};
    wait_graph_init(&search.graph, examination->snapshot->count +
                                       (uint32_t)examination->inspection->target->threads.count);
    if (build_graph(&search)) {
        wait_cycles_init(&search.cycles, &search.graph);
        report_deadlocks(&search);
        wait_cycles_deinit(&search.cycles);
    }
    wait_graph_deinit(&search.graph);
    wait_reader_deinit(&search.reader);
    map_deinit(&search.shapes_seen);
}
