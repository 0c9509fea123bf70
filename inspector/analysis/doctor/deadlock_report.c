// Puts a cycle of waits into words: who waits for whom, and what stands behind them.
#include <inttypes.h>

#include "analysis/doctor/deadlock.h"
#include "analysis/summary/groups.h"
#include "analysis/waits/boost_fiber.h"

enum {
    SEPARATE_CYCLES = 10, // of one shape; the rest are counted with the last
    CITED_STEP_LIMIT = 24,
    NAMED_PARTY_LIMIT = 4,
};

static bool has_timeout(struct search *search, const struct node_vector *cycle)
{
    struct wait wait;
    vector_each (node, cycle)
        if (!thread_at(search, *node) &&
            !(search->examination->leaves.traits[*node] & LEAF_DEPENDS) &&
            wait_reader_read(&search->reader, &search->snapshot->coroutines[*node], &wait) &&
            wait.has_timeout)
            return true;
    return false;
}

// What would settle whether a cycle is one, or NULL if it is.
static const char *doubt_about(struct search *search, const struct node_vector *cycle)
{
    vector_each (node, cycle) {
        if (thread_at(search, *node))
            continue;
        const struct coroutine *coroutine = &search->snapshot->coroutines[*node];
        uint8_t traits = search->examination->leaves.traits[*node];
        if (coroutine->flags & (COROUTINE_STATE_INFERRED | COROUTINE_LINKS_INFERRED) &&
            coroutine->state != COROUTINE_RUNNING)
            return "a frame or a link in the cycle is inferred; `coro explain ADDRESS` says why";
        if (traits & LEAF_HOLDER_BY_GUARD &&
            (traits & LEAF_COUNTS || (traits & LEAF_MAY_SHARE && !is_at_rest(search->examination))))
            return "the lock may admit several holders, or be released by others: see whether the "
                   "same frames still wait a little later";
    }
    return NULL;
}

static uint64_t shape_of(const struct search *search, const struct node_vector *cycle)
{
    // A sum does not depend on where the cycle starts.
    uint64_t shape = 0;
    vector_each (node, cycle)
        shape += hash_mix(
            1, thread_at(search, *node) ? 0 : (uintptr_t)search->snapshot->coroutines[*node].point);
    return shape;
}

// Whether a node waits on something other than the frame that it has called.
static bool ends_chain(const struct search *search, uint32_t node)
{
    uint32_t next = search->cycles.next[node];
    if (thread_at(search, node) || search->examination->leaves.traits[node] & LEAF_DEPENDS)
        return true;
    return !thread_at(search, next) && search->snapshot->parents[next] != node;
}

// A node's wait, if it is known. Boost.Fiber's are not the model's to tell.
static struct wait wait_at(struct search *search, uint32_t node)
{
    struct examination *examination = search->examination;
    const struct wait *known = map_get(&examination->leaves.fiber_waits, node);
    struct wait wait = {0};
    if (!known && !thread_at(search, node))
        coroutine_wait(&search->snapshot->coroutines[node], true, examination->arena, &wait);
    return known ? *known : wait;
}

static bool waits_for_guard(const struct search *search, uint32_t node)
{
    return !thread_at(search, node) &&
           search->examination->leaves.traits[node] & LEAF_HOLDER_BY_GUARD;
}

// Where several chains of a cycle wait in one function, only their addresses tell them apart.
static const char *with_address_if_twin(struct search *search, uint32_t node, const char *name)
{
    const struct coroutine *all = search->snapshot->coroutines;
    uint32_t other = search->cycles.next[node];
    for (int steps = 0; steps < CITED_STEP_LIMIT && other != node && other != NO_NODE; steps++) {
        if (!thread_at(search, other) && all[other].point->type == all[node].point->type)
            return arena_format(search->examination->arena, "%s at %s", name,
                                address_text(all[node].address).chars);
        other = search->cycles.next[other];
    }
    return name;
}

static const char *name_node(struct search *search, uint32_t node)
{
    return thread_at(search, node)
               ? arena_format(search->examination->arena, "thread %d", thread_at(search, node)->id)
               : with_address_if_twin(
                     search, node,
                     short_name(search->examination,
                                search->snapshot->coroutines[node].point->type->function));
}

// "mutex 0x5610 <accounts>, held by refund in `guard`"
static const char *name_guarded_lock(struct search *search, uint32_t node, const char *holder_name)
{
    struct examination *examination = search->examination;
    struct wait wait = wait_at(search, node);
    const struct holder *holder;
    size_t count = holders_of(&examination->leaves.holders, wait.object, &holder);
    while (count > 1 && holder->frame != search->cycles.next[node]) {
        holder++;
        count--;
    }
    const char *guard = count > 0 ? holder->guard : NULL;
    return arena_format(
        examination->arena, "%s, which %s holds%s%s%s",
        name_object(examination, wait.kind == WAIT_SEMAPHORE ? "semaphore" : "lock", wait.object),
        holder_name, guard ? " in `" : "", guard ? guard : "", guard ? "`" : "");
}

static const char *remark_on(struct search *search, uint32_t node)
{
    struct examination *examination = search->examination;
    uint32_t next = search->cycles.next[node];
    const char *name = name_node(search, next);
    struct wait wait = wait_at(search, node);
    if (waits_for_guard(search, node))
        return arena_format(examination->arena, "waits for %s",
                            name_guarded_lock(search, node, name));
    if (wait.kind != WAIT_MUTEX && wait.kind != WAIT_JOIN && wait.kind != WAIT_FIRST)
        return arena_format(examination->arena,
                            thread_at(search, next) ? "runs on %s" : "awaits %s", name);
    if (examination->with_values && wait.description)
        return arena_format(examination->arena, "waits for %s", wait.description);
    if (wait.kind == WAIT_MUTEX)
        return arena_format(examination->arena, "waits for %s, held by %s",
                            name_object(examination, "mutex", wait.object),
                            wait.is_abandoned ? "a task that has ended" : name);
    return arena_format(examination->arena, "waits for %s to end", name);
}

static void cite_step(struct search *search, struct finding *finding, uint32_t node)
{
    struct examination *examination = search->examination;
    const struct thread *thread = thread_at(search, node);
    if (thread && map_find(&examination->leaves.fiber_waits, node)) {
        const struct trace *trace = trace_thread(examination->inspection->tracer, thread);
        cite_frame(finding, thread, users_frame_from(trace, fiber_waiting_frame(trace)),
                   remark_on(search, node));
    } else if (thread) {
        const struct thread_wait *wait = thread_wait_at(search, node);
        cite_thread(examination, finding, thread, describe_thread_wait(examination, wait));
        if (wait->kind == THREAD_LOCKS)
            cite_holder(examination, finding, &examination->mutex_holders, wait->object);
    } else {
        const struct coroutine *coroutine = &search->snapshot->coroutines[node];
        const char *task = name_task(examination, coroutine), *remark = remark_on(search, node);
        cite_coroutine(examination, finding, coroutine,
                       task ? arena_format(examination->arena, "%s %s", task, remark) : remark);
    }
}

// A thread, with the coroutine that it runs; or a chain, by its task and where it waits.
static const char *name_party(struct search *search, uint32_t node)
{
    struct examination *examination = search->examination;
    const struct thread *thread = thread_at(search, node);
    if (thread) {
        const struct coroutine *running =
            coroutine_being_run(trace_thread(examination->inspection->tracer, thread));
        return running ? arena_format(examination->arena, "thread %d in %s", thread->id,
                                      name_and_place(examination, running))
                       : arena_format(examination->arena, "thread %d", thread->id);
    }
    const struct snapshot *snapshot = search->snapshot;
    const char *place =
        name_and_place(examination, &snapshot->coroutines[snapshot_users_frame(snapshot, node)]);
    uint32_t root = node;
    while (snapshot->parents[root] != NO_COROUTINE &&
           !(snapshot->coroutines[root].flags & COROUTINE_STARTS_TASK))
        root = snapshot->parents[root];
    const char *task = name_task(examination, &snapshot->coroutines[root]);
    return task ? arena_format(examination->arena, "%s in %s", task, place)
                : with_address_if_twin(search, node, place);
}

// The mutex that a node waits for in vain, since its holder has ended; or 0.
static uint64_t abandoned_mutex(struct search *search, uint32_t node)
{
    if (thread_at(search, node))
        return thread_wait_at(search, node)->ended_owner ? thread_wait_at(search, node)->object : 0;
    struct wait wait;
    return search->cycles.next[node] == node &&
                   wait_reader_read(&search->reader, &search->snapshot->coroutines[node], &wait) &&
                   wait.is_abandoned
               ? wait.object
               : 0;
}

// For a cycle with only one party.
static void describe_own_wait(struct search *search, uint32_t node, struct text *out)
{
    struct examination *examination = search->examination;
    const struct coroutine *all = search->snapshot->coroutines;
    uint32_t next = search->cycles.next[node];
    const struct holder *holder;
    if (waits_for_guard(search, node)) {
        const char *name = next == node ? "it"
                                        : arena_format(examination->arena, "its own awaiter %s",
                                                       name_and_place(examination, &all[next]));
        text_format(out, " waits for %s", name_guarded_lock(search, node, name));
    } else if (!thread_at(search, node)) {
        text_append(out, " waits for itself");
    } else {
        text_append(out, " waits for a lock that the same thread holds");
        if (holders_of(&examination->mutex_holders, thread_wait_at(search, node)->object, &holder))
            text_format(out, ", since %s suspended with it",
                        name_and_place(examination, &all[holder->frame]));
    }
}

static const char *summarise(struct search *search, const struct node_vector *cycle,
                             uint64_t stuck_behind)
{
    SCOPED(vector_deinit) struct node_vector parties = {0};
    vector_each (node, cycle)
        if (ends_chain(search, *node))
            vector_push(&parties, *node);
    // One chain that awaits itself has no natural parties but its frames.
    bool is_one_chain = parties.count == 1 && !thread_at(search, parties.items[0]) &&
                        search->snapshot->marks[cycle->items[0]] & SNAPSHOT_BROKEN;
    const struct node_vector *named = is_one_chain || parties.count == 0 ? cycle : &parties;

    SCOPED(text_deinit) struct text message = {0};
    size_t shown = min_u64(named->count, NAMED_PARTY_LIMIT);
    for (size_t i = 0; i < shown; i++)
        text_format(&message, "%s%s", i == 0 ? "" : (i + 1 == named->count ? " and " : ", "),
                    name_party(search, named->items[i]));
    if (shown < named->count)
        text_format(&message, " and %zu more", named->count - shown);
    if (named->count > 1)
        text_append(&message, named->count == 2 ? " wait for each other" : " wait in a cycle");
    else if (abandoned_mutex(search, named->items[0]))
        text_append(&message, " waits for a mutex whose holder has ended");
    else
        describe_own_wait(search, named->items[0], &message);
    if (stuck_behind > 0)
        text_format(&message, "; %" PRIu64 " more %s stuck behind", stuck_behind,
                    stuck_behind == 1 ? "chain or thread is" : "chains or threads are");
    return arena_string(search->examination->arena, text_string(&message));
}

// A thread in a cycle takes the coroutines that it runs with it.
static void add_running(struct search *search, struct finding *finding, const struct thread *thread,
                        bool is_cited)
{
    struct examination *examination = search->examination;
    const struct coroutine *running =
        coroutine_being_run(trace_thread(examination->inspection->tracer, thread));
    if (running && running->address)
        vector_push(&finding->coroutines, running->address);
    if (running && is_cited)
        cite_coroutine(examination, finding, running,
                       arena_format(examination->arena, "runs on thread %d", thread->id));
}

// The steps inside a library say no more than the user's call of it, where that has the same wait.
static bool is_told_by_caller(struct search *search, const struct node_vector *cycle, size_t index)
{
    const struct coroutine *coroutines = search->snapshot->coroutines;
    uint32_t node = cycle->items[index], caller = search->snapshot->parents[node];
    struct wait own, callers;
    return index > 0 && cycle->items[index - 1] == caller &&
           point_library(coroutines[node].point) &&
           coroutine_wait(&coroutines[node], false, search->examination->arena, &own) &&
           coroutine_wait(&coroutines[caller], false, search->examination->arena, &callers) &&
           own.object && own.object == callers.object;
}

static void report(struct search *search, const struct node_vector *cycle, uint64_t stuck_behind)
{
    uint64_t shape = shape_of(search, cycle);
    uint64_t number = min_u64(++map_insert(&search->shapes_seen, shape)->number, SEPARATE_CYCLES);
    uint64_t mutex = abandoned_mutex(search, cycle->items[0]);
    struct finding *finding =
        count_doubtful_case(search->examination, FINDING_DEADLOCK, mutex ? mutex : shape + number,
                            doubt_about(search, cycle));
    for (size_t i = 0; i < cycle->count; i++) {
        uint32_t node = cycle->items[i];
        const struct thread *thread = thread_at(search, node);
        bool is_cited = finding->count == 1 && i < CITED_STEP_LIMIT &&
                        (thread || !is_told_by_caller(search, cycle, i));
        if (thread)
            add_running(search, finding, thread, is_cited);
        else
            vector_push(&finding->coroutines, search->snapshot->coroutines[node].address);
        if (is_cited)
            cite_step(search, finding, node);
    }
    if (finding->count > 1)
        return;
    if (cycle->count > CITED_STEP_LIMIT)
        vector_push(&finding->evidence,
                    (struct evidence){.remark = arena_format(search->examination->arena,
                                                             "... and so on, for %zu more steps",
                                                             cycle->count - CITED_STEP_LIMIT)});
    finding->message = summarise(search, cycle, stuck_behind);
}

// Starts with the outermost frame of a chain, so that each party's steps stand together.
static void list_cycle(const struct search *search, uint32_t start, struct node_vector *out)
{
    const uint32_t *next = search->cycles.next;
    uint32_t last = start;
    while (!ends_chain(search, last) && next[last] != start)
        last = next[last];
    out->count = 0;
    uint32_t at = last;
    do {
        at = next[at];
        vector_push(out, at);
    } while (at != last);
}

void report_deadlocks(struct search *search)
{
    const struct wait_cycles *cycles = &search->cycles;
    SCOPED_FREE uint64_t *stuck = must_allocate(cycles->starts.count, sizeof(*stuck));
    for (uint32_t node = 0; node < search->graph.node_count; node++)
        if (cycles->next[node] != NO_NODE && ends_chain(search, node))
            stuck[cycles->cycle_of[node]]++;

    SCOPED(vector_deinit) struct node_vector cycle = {0};
    SCOPED(map_deinit) struct map doubted = {0};
    for (size_t i = 0; i < cycles->starts.count; i++) {
        list_cycle(search, cycles->starts.items[i], &cycle);
        vector_each (node, &cycle)
            stuck[i] -= ends_chain(search, *node);
        if (!has_timeout(search, &cycle))
            report(search, &cycle, stuck[i]);
        else if (map_add(&doubted, shape_of(search, &cycle)))
            diagnosis_add_caveat(search->examination->diagnosis, FINDING_DEADLOCK,
                                 "a cycle through %s will end when a timeout passes",
                                 name_party(search, cycle.items[0]));
    }
    // One bug is one finding, so these are not reported as blocked too.
    for (uint32_t node = search->snapshot->count; node < search->graph.node_count; node++)
        if (cycles->next[node] != NO_NODE)
            map_add(&search->examination->deadlocked_threads,
                    (uint64_t)thread_at(search, node)->id);
}
