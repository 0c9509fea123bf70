#include "analysis/frame_query.h"

#include "value/content.h"

enum {
    USES_PER_ARENA = 4096
};

static const char no_debug_info[] = "<no debug info>";

// What all frames that rest at one point have in common.
struct plan {
    bool varies;       // the model must be asked for each frame
    bool is_blind;     // nothing is known of its variables
    bool has_no_names; // it has none of those in the expression
    // One for each name, as in a frame at address 0.
    struct variable variables[];
};

struct frame_query {
    struct inspection *inspection;
    struct expression *expression;
    const char *const *names;
    size_t name_count;
    struct variable *bound; // one for each name
    struct value_context without_heap;
    bool wanted_heap;
    struct map plans; // by point and state
    struct arena arena, scratch;
    unsigned scratch_uses;
    struct variable_vector listed;
    bool has_looked;
    struct query_tally tally;
};

struct error *frame_query_create(struct inspection *inspection, const char *what, const char *text,
                                 struct frame_query **out)
{
    struct expression *expression;
    *out = NULL;
    TRY(expression_parse(what, text, &expression));
    struct frame_query *query = *out = NEW(struct frame_query);
    *query = (struct frame_query){inspection, expression, .without_heap = inspection->values};
    query->without_heap.heap = NULL;
    query->without_heap.wanted_heap = &query->wanted_heap;
    query->name_count = expression_names(expression, &query->names);
    query->bound = arena_allocate(&query->arena, query->name_count, sizeof(*query->bound));
    return NULL;
}

void frame_query_destroy(struct frame_query *query)
{
    if (!query)
        return;
    expression_destroy(query->expression);
    map_deinit(&query->plans);
    arena_deinit(&query->arena);
    arena_deinit(&query->scratch);
    vector_deinit(&query->listed);
    free(query);
}

static struct arena *begin_listing(struct frame_query *query)
{
    if (++query->scratch_uses % USES_PER_ARENA == 0) {
        arena_deinit(&query->scratch);
        query->scratch = (struct arena){0};
    }
    query->listed.count = 0;
    return &query->scratch;
}

// An inner scope's variable hides an outer one's. A coroutine lists those last, and a native frame
// first, but after its arguments. No name that a model makes up hides one from the source.
static bool hides(const struct variable *later, const struct variable *earlier, bool is_native)
{
    if (is_native)
        return earlier->role == VARIABLE_ARGUMENT;
    return later->role != VARIABLE_PROMISE && later->role != VARIABLE_AWAITER;
}

// Binds the names that the listed variables have, and returns whether there is any.
static bool bind_listed(struct frame_query *query, bool is_native, bool is_first,
                        struct variable *bound)
{
    bool has_any = false;
    for (size_t i = 0; i < query->name_count; i++) {
        bound[i] = (struct variable){0};
        vector_each (variable, &query->listed)
            if (same_string(variable->name, query->names[i]) &&
                (!bound[i].name || hides(variable, &bound[i], is_native)))
                bound[i] = *variable;
        has_any |= bound[i].name != NULL;
    }
    for (size_t i = 0; is_first && i < query->listed.count; i++)
        if (query->listed.items[i].name)
            expression_note_name(query->expression,
                                 arena_string(&query->arena, query->listed.items[i].name));
    return has_any;
}

// A capture lies in a closure, an awaiter may have to be searched for, and a generator has a
// result only while its delegate rests at a yield.
static bool is_in_same_place(const struct variable *variable, const char *name,
                             const struct coroutine *coroutine)
{
    if (!variable->name)
        return !same_string(name, "result");
    const struct location *location = &variable->object.location;
    if (variable->role == VARIABLE_CAPTURE || variable->role == VARIABLE_AWAITER ||
        variable->role == VARIABLE_RESULT)
        return false;
    return (location->kind == LOCATION_OPTIMISED_OUT && !location->pointee) ||
           (location->kind == LOCATION_MEMORY &&
            location->address - coroutine_start(coroutine) < coroutine->point->type->size);
}

static struct plan *new_plan(struct frame_query *query, struct map_entry *entry)
{
    return entry->pointer = arena_allocate(
               &query->arena, 1, sizeof(struct plan) + query->name_count * sizeof(struct variable));
}

static struct map_entry *plan_entry(struct frame_query *query, const struct coroutine *coroutine)
{
    return map_insert(&query->plans, (uintptr_t)coroutine->point << 2 | coroutine->state);
}

// The allocator is slow to ask, and nearly all frames fail a test. So it is asked only of those
// that pass, to see that they did not pass by what is left in freed memory.
static struct outcome evaluate(struct frame_query *query, bool is_test, bool is_thorough)
{
    struct evaluation evaluation = {&query->without_heap, query->bound, is_thorough};
    if (is_test) {
        query->wanted_heap = false;
        struct outcome outcome = expression_test(query->expression, &evaluation);
        if (!outcome.is_true || !query->wanted_heap)
            return outcome;
    }
    evaluation.context = &query->inspection->values;
    return (is_test ? expression_test : expression_value)(query->expression, &evaluation);
}

static struct outcome in_stackless(struct frame_query *query, const struct coroutine *coroutine,
                                   bool is_test)
{
    struct map_entry *entry = plan_entry(query, coroutine);
    bool is_first = !entry->pointer, is_running = coroutine->state == COROUTINE_RUNNING;
    struct plan *plan = is_first ? new_plan(query, entry) : entry->pointer;
    uint64_t start = coroutine_start(coroutine);
    if (is_first || plan->varies) {
        const struct running_coroutine *running =
            is_running ? tracer_find_running(query->inspection->tracer, coroutine->address) : NULL;
        struct arena *arena = begin_listing(query);
        const char *note = running ? trace_frame_variables(running->frame, arena, &query->listed)
                                   : coroutine_variables(coroutine, NULL, arena, &query->listed);
        plan->is_blind = note && query->listed.count == 0;
        plan->has_no_names = !bind_listed(query, false, is_first, query->bound);
        for (size_t i = 0; is_first && i < query->name_count; i++) {
            plan->varies |=
                is_running || !is_in_same_place(&query->bound[i], query->names[i], coroutine);
            plan->variables[i] = query->bound[i];
            plan->variables[i].object.location.address -= start;
        }
    } else {
        for (size_t i = 0; !plan->has_no_names && i < query->name_count; i++) {
            query->bound[i] = plan->variables[i];
            query->bound[i].object.location.address += start;
        }
    }
    if (plan->has_no_names && query->name_count > 1)
        return plan->is_blind ? (struct outcome){OUTCOME_UNKNOWN, .words = no_debug_info}
                              : (struct outcome){OUTCOME_ABSENT};
    if (plan->has_no_names)
        query->bound[0] = (struct variable){0};
    return evaluate(query, is_test, is_first || is_running);
}

// Of two frames' outcomes, whether the outer one says more.
static bool is_better(struct outcome outer, struct outcome inner, bool is_test)
{
    if (inner.kind == OUTCOME_ABSENT)
        return true;
    if (!is_test)
        return inner.kind == OUTCOME_UNKNOWN && outer.kind > OUTCOME_UNKNOWN;
    return outer.is_true || outer.kind == OUTCOME_UNKNOWN;
}

// A name that a frame lacks is taken from the innermost frame that has it, so that one expression
// can speak of a whole stack.
static struct outcome in_native_frames(struct frame_query *query, const struct trace *trace,
                                       bool is_test, bool is_first, bool *has_names)
{
    size_t names = query->name_count, count = 0;
    struct arena *arena = begin_listing(query);
    SCOPED_FREE struct variable *frames =
        must_allocate((trace->frame_count + 1) * names, sizeof(*frames));
    struct variable *innermost = &frames[trace->frame_count * names];
    for (size_t at = 0; at < trace->frame_count; at++) {
        const struct trace_frame *frame = &trace->frames[at];
        if (frame->link == TRACE_SWITCHED_BY)
            break;
        if (!frame->native || (frame->coroutine && !coroutine_is_stackful(frame->coroutine)))
            continue;
        query->listed.count = 0;
        trace_frame_variables(frame, arena, &query->listed);
        struct variable *own = &frames[count * names];
        count += bind_listed(query, true, is_first, own);
        for (size_t i = 1; i < names; i++)
            if (!innermost[i].name && own[i].name)
                innermost[i] = own[i];
    }
    *has_names = count > 0;
    struct outcome best = {OUTCOME_ABSENT};
    for (size_t at = 0; at < count; at++) {
        for (size_t i = 0; i < names; i++)
            query->bound[i] = frames[at * names + i].name ? frames[at * names + i] : innermost[i];
        struct outcome outcome = evaluate(query, is_test, is_first);
        bool is_lost = outcome.kind == OUTCOME_OBJECT &&
                       outcome.object.location.kind == LOCATION_OPTIMISED_OUT;
        best = is_better(outcome, best, is_test) ? outcome : best;
        if (is_test ? best.is_true : best.kind > OUTCOME_UNKNOWN && !is_lost)
            break;
        if (!is_test && is_lost)
            best.kind = OUTCOME_UNKNOWN, best.words = "<optimised out>";
    }
    return best;
}

static struct outcome in_stackful(struct frame_query *query, const struct coroutine *coroutine,
                                  bool is_test)
{
    struct map_entry *entry = plan_entry(query, coroutine);
    bool is_first = !entry->pointer || coroutine->state == COROUTINE_RUNNING, has_names;
    struct plan *plan = entry->pointer ? entry->pointer : new_plan(query, entry);
    if (!is_first && plan->has_no_names)
        return (struct outcome){OUTCOME_ABSENT};
    const struct trace *trace = trace_coroutine(query->inspection->tracer, coroutine);
    struct outcome outcome = in_native_frames(query, trace, is_test, is_first, &has_names);
    plan->has_no_names = !has_names;
    return outcome;
}

static struct outcome in_coroutine(struct frame_query *query, const struct coroutine *coroutine,
                                   bool is_test)
{
    struct outcome outcome =
        (coroutine_is_stackful(coroutine) ? in_stackful : in_stackless)(query, coroutine, is_test);
    query->has_looked |= outcome.kind != OUTCOME_UNKNOWN || outcome.words != no_debug_info;
    return outcome;
}

bool frame_query_matches(struct frame_query *query, const struct coroutine *coroutine)
{
    struct outcome outcome = in_coroutine(query, coroutine, true);
    struct query_tally *tally = &query->tally;
    tally->tried++;
    tally->matched += outcome.is_true;
    tally->inferred += outcome.is_true && outcome.is_inferred;
    if (outcome.kind == OUTCOME_UNKNOWN) {
        tally->unjudged++;
        if (same_string(outcome.words, "<optimised out>"))
            tally->optimised_out++;
        else if (!tally->other_reason)
            tally->other_reason = outcome.words;
    }
    return outcome.is_true;
}

struct outcome frame_query_value(struct frame_query *query, const struct coroutine *coroutine)
{
    return in_coroutine(query, coroutine, false);
}

bool frame_query_matches_thread(struct frame_query *query, const struct trace *trace)
{
    bool has_names;
    return !trace->host && in_native_frames(query, trace, true, true, &has_names).is_true;
}

const struct query_tally *frame_query_tally(const struct frame_query *query)
{
    return &query->tally;
}

struct error *frame_query_review(const struct frame_query *query, const char *subject)
{
    return query->has_looked ? expression_review(query->expression, subject) : NULL;
}
