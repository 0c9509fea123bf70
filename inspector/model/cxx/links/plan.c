#include "model/cxx/links/plan.h"

#include "model/cxx/links/name_hints.h"
#include "model/cxx/links/search.h"
#include "model/cxx/links/waits.h"

enum {
    PROMISE_HOP_LIMIT = 2,
    AWAITER_HOP_LIMIT = 3,
    GUESSED_WORD_LIMIT = 256,
};

struct way_list way_list_keep(struct links *links, const struct way_vector *ways)
{
    return (struct way_list){
        ways->count ? arena_copy(&links->arena, ways->items, ways->count, sizeof(*ways->items))
                    : NULL,
        ways->count};
}

struct rule_site rule_site_at(struct links *links, uint64_t pc, struct way_vector *out)
{
    return (struct rule_site){links->context->runtimes, links->context->debuginfo, pc,
                              &links->arena, out};
}

static int merit(const struct way *way)
{
    bool is_doubtful = way->end == END_UNTYPED || way->is_in_union;
    return (int)way->rank * 16 - (int)way->hops * 2 - is_doubtful;
}

// Equals keep the order of their members.
static void sort_by_merit(struct way_vector *ways)
{
    for (size_t i = 1; i < ways->count; i++) {
        struct way way = ways->items[i];
        size_t at = i;
        for (; at > 0 && merit(&ways->items[at - 1]) < merit(&way); at--)
            ways->items[at] = ways->items[at - 1];
        ways->items[at] = way;
    }
}

static bool has_plain_continuation(const struct way_vector *ways)
{
    vector_each (way, ways)
        if (way->rank == RANK_CONTINUATION && way->end != END_UNTYPED && !way->is_in_union)
            return true;
    return false;
}

static bool is_worth_following(const struct way *way, const struct way *best, bool has_own)
{
    if (has_own && way->hops > 0 && !way->is_in_latch && way->rank != RANK_CONTINUATION)
        return false;
    if (way->is_many && way->hops > 0)
        return way->rank == RANK_CONTINUATION;
    return way->rank != RANK_DOWNWARD || best->rank == RANK_DOWNWARD;
}

// A promise that has a continuation of its own seldom keeps another far away, and looking for
// the definitions of all that it points to would slow a crash backtrace.
static void search_promise(struct links *links, struct object promise, struct way_vector *ways)
{
    struct search search = {.promise = promise.type, .arena = &links->arena, .out = ways};
    search_ways(&search, &fresh_draft, promise);
    bool has_own = has_plain_continuation(ways);
    search.finds_definitions = !has_own;
    search.hop_limit = PROMISE_HOP_LIMIT;
    search.visits = ways->count = 0;
    search_ways(&search, &fresh_draft, promise);

    sort_by_merit(ways);
    size_t kept = 0;
    for (size_t i = 0; i < ways->count; i++)
        if (is_worth_following(&ways->items[i], ways->items, has_own))
            ways->items[kept++] = ways->items[i];
    ways->count = kept;
}

// An awaiter holds the handle of the coroutine that it is for, or points to a task that does.
static bool may_lead_to_child(const struct way *way)
{
    bool is_typed = way->promise_name != 0 || way->end == END_PROMISE;
    return !way->is_many && !way->is_in_union && way->end != END_UNTYPED &&
           way->rank != RANK_CONTINUATION && way->rank != RANK_KIN && (way->hops == 0 || is_typed);
}

static void plan_awaiter(struct links *links, const struct type *awaiter, struct awaiter_plan *out)
{
    SCOPED(vector_deinit) struct way_vector ways = {0};
    struct search search = {.arena = &links->arena, .out = &ways};
    for (; search.hop_limit <= 1 && !out->child; search.hop_limit++) {
        ways.count = 0;
        search_ways(&search, &fresh_draft, object_at(awaiter, 0));
        vector_each (way, &ways)
            if (may_lead_to_child(way) && (!out->child || way->promise_name))
                out->child = arena_copy(&links->arena, way, 1, sizeof(*way));
    }
    waits_plan_awaiter(awaiter, out);
    // One that waits on a mutex, say, may have a coroutine of its own to be resumed through.
    if (out->kind != WAIT_UNKNOWN)
        out->child = NULL;
}

const struct link_plan *links_prepare(struct links *links, const struct cxx_type *type)
{
    struct link_plan *plan = ARENA_NEW(&links->arena, struct link_plan);
    plan->awaiters = arena_allocate(&links->arena, type->point_count + 1, sizeof(*plan->awaiters));
    SCOPED(map_deinit) struct map planned = {0};
    for (size_t rank = 0; rank < type->point_count; rank++) {
        const struct cxx_point *point = &type->points[rank];
        if (!point->awaiter.type || point->kind == CXX_POINT_INITIAL)
            continue;
        struct map_entry *entry = map_insert(&planned, (uintptr_t)point->awaiter.type);
        if (!entry->pointer)
            plan_awaiter(links, point->awaiter.type, entry->pointer = &plan->awaiters[rank]);
        else
            plan->awaiters[rank] = *(const struct awaiter_plan *)entry->pointer;
    }

    const struct type *promise = type->promise.type;
    uint64_t offset = type->promise.offset ?: CXX_HEADER_SIZE;
    plan->promise = (struct range){offset, offset + (promise ? type_size(promise) : 1)};
    if (!promise)
        return plan;
    plan->promise_name = type_name_hash(promise);
    plan->is_generator = type_method_result(promise, "yield_value") != NULL;

    SCOPED(vector_deinit) struct way_vector ways = {0};
    struct rule_site site = rule_site_at(links, type->resume.address, &ways);
    if (!rules_apply_to_promise(&site, object_at(promise, offset)))
        search_promise(links, object_at(promise, offset), &ways);
    plan->ways = way_list_keep(links, &ways);
    plan->is_first_remembered = ways.count > 0 && ways.items[0].hops == 0 && !ways.items[0].is_many;
    plan->has_one_handle = plan->is_first_remembered && ways.items[0].end == END_HANDLE;
    for (size_t i = 1; i < ways.count; i++)
        plan->has_one_handle &= !way_may_add_awaiters(&ways.items[i]);
    return plan;
}

void links_remember(const struct link_plan *plan, struct reader *reader,
                    struct coroutine *coroutine)
{
    uint64_t address = coroutine->address, awaited = 0;
    coroutine->memo[MEMO_CONTINUATION] =
        plan->is_first_remembered ? way_word(plan->ways.items, reader, address) : 0;

    uint64_t offset = cxx_point_of(coroutine)->awaiter.offset;
    const struct awaiter_plan *awaiter = offset ? awaiter_plan_in(plan, coroutine) : NULL;
    if (awaiter && awaiter->child)
        awaited = way_word(awaiter->child, reader, address + offset);
    bool is_own = awaited == address || range_holds(plan->promise, awaited - address);
    uint64_t holder = address + offset;
    if (awaiter && awaiter->object_type && (!awaited || is_own) &&
        (!awaiter->is_wrapper || reader_word(reader, holder + awaiter->wrapped_offset, &holder)) &&
        reader_word(reader, holder + awaiter->object_offset, &awaited))
        coroutine->flags |= AWAITS_OBJECT;
    coroutine->memo[MEMO_AWAITED] = awaited;
}

const struct awaiter_plan *plan_search_awaiter(struct links *links,
                                               const struct coroutine *coroutine)
{
    struct awaiter_plan *awaiter = awaiter_plan_in(plan_of(coroutine), coroutine);
    if (!awaiter->is_searched) {
        SCOPED(vector_deinit) struct way_vector ways = {0};
        struct search search = {.hop_limit = AWAITER_HOP_LIMIT,
                                .finds_definitions = true,
                                .arena = &links->arena,
                                .out = &ways};
        search_ways(&search, &fresh_draft, object_at(cxx_point_of(coroutine)->awaiter.type, 0));
        awaiter->ways = way_list_keep(links, &ways);
        awaiter->name = type_name_hash(cxx_point_of(coroutine)->awaiter.type);
        awaiter->is_joining = is_named_for_joining(cxx_point_of(coroutine)->awaiter.type);
        awaiter->is_searched = true;
    }
    return awaiter;
}

static void search_argument(struct links *links, const struct cxx_type *type, struct cxx_slot slot,
                            struct way_vector *out)
{
    struct way_draft draft = fresh_draft;
    draft.way.is_from_argument = true;
    if (!slot.offset) {
        // An optimiser may have scattered its members, so the first word of a way can be any.
        draft.way.is_guessed = true;
        uint64_t words = min_u64(type->base.size / WORD_SIZE, GUESSED_WORD_LIMIT);
        draft_add(&draft, (struct way_step){STEP_ARRAY, 0, WORD_SIZE, words});
    }
    SCOPED(vector_deinit) struct way_vector found = {0};
    struct rule_site site = rule_site_at(links, type->resume.address, &found);
    rules_apply_to_handlers(&site, &draft, object_at(slot.type, slot.offset));
    struct search search = {.hop_limit = PROMISE_HOP_LIMIT, .arena = &links->arena, .out = &found};
    if (found.count == 0)
        search_ways(&search, &draft, object_at(slot.type, slot.offset));

    vector_each (way, &found) {
        bool is_handle = way->end == END_HANDLE && way->rank != RANK_DOWNWARD &&
                         !way->is_in_union && way->is_many == way->is_guessed;
        bool is_heard = way->hops > 0 ? way->is_in_latch : type->frees_itself && !way->promise_name;
        if ((way->rank != RANK_RULED && !(is_handle && is_heard)) ||
            (way->is_guessed && way->hops == 0))
            continue;
        if (way->is_guessed)
            ((struct way_step *)way->steps)[1].offset = 0;
        vector_push(out, *way);
    }
}

struct way_list plan_argument_ways(struct links *links, const struct coroutine *coroutine)
{
    struct cxx_type *type = cxx_type_of(coroutine->point->type);
    struct link_plan *plan = (struct link_plan *)type->plan;
    if (!plan->has_argument_ways) {
        SCOPED(vector_deinit) struct way_vector ways = {0};
        cxx_read_variables(type);
        for (size_t i = 0; i < type->variable_count; i++)
            if (type->variables[i].role == VARIABLE_ARGUMENT)
                search_argument(links, type, type->variables[i].slot, &ways);
        plan->argument_ways = way_list_keep(links, &ways);
        plan->has_argument_ways = true;
    }
    return plan->argument_ways;
}
