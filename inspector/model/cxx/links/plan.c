#include "model/cxx/links/plan.h"

#include "model/cxx/links/name_hints.h"
#include "model/cxx/links/search.h"
#include "model/cxx/links/waits.h"

enum {
    PROMISE_HOP_LIMIT = 2,
    AWAITER_HOP_LIMIT = 3,
    GUESSED_WORD_LIMIT = 256,
};

struct path_list path_list_keep(struct links *links, const struct path_vector *paths)
{
    return (struct path_list){
        paths->count ? arena_copy(&links->arena, paths->items, paths->count, sizeof(*paths->items))
                     : NULL,
        paths->count};
}

struct rule_site rule_site_at(struct links *links, uint64_t pc, struct path_vector *out)
{
    return (struct rule_site){links->context->runtimes, links->context->debuginfo, pc,
                              &links->arena, out};
}

static int merit(const struct member_path *path)
{
    bool is_doubtful = path->end == TO_ANYTHING || path->is_in_union;
    return (int)path->rank * 16 - (int)path->hops * 2 - is_doubtful;
}

// Equals keep the order of their members.
static void sort_by_merit(struct path_vector *paths)
{
    for (size_t i = 1; i < paths->count; i++) {
        struct member_path path = paths->items[i];
        size_t at = i;
        for (; at > 0 && merit(&paths->items[at - 1]) < merit(&path); at--)
            paths->items[at] = paths->items[at - 1];
        paths->items[at] = path;
    }
}

static bool has_plain_continuation(const struct path_vector *paths)
{
    vector_each (path, paths)
        if (path->rank == RANK_CONTINUATION && path->end != TO_ANYTHING && !path->is_in_union)
            return true;
    return false;
}

static bool is_worth_following(const struct member_path *path, const struct member_path *best,
                               bool has_own)
{
    if (has_own && path->hops > 0 && !path->is_in_latch && path->rank != RANK_CONTINUATION)
        return false;
    if (path->is_many && path->hops > 0)
        return path->rank == RANK_CONTINUATION;
    return path->rank != RANK_DOWNWARD || best->rank == RANK_DOWNWARD;
}

// A promise that has a continuation of its own seldom keeps another far away, and looking for
// the definitions of all that it points to would slow a crash backtrace.
static void search_promise(struct links *links, struct object promise, struct path_vector *paths)
{
    struct search search = {.promise = promise.type, .arena = &links->arena, .out = paths};
    search_paths(&search, &fresh_draft, promise);
    bool has_own = has_plain_continuation(paths);
    search.finds_definitions = !has_own;
    search.hop_limit = PROMISE_HOP_LIMIT;
    search.visits = paths->count = 0;
    search_paths(&search, &fresh_draft, promise);

    sort_by_merit(paths);
    size_t kept = 0;
    for (size_t i = 0; i < paths->count; i++)
        if (is_worth_following(&paths->items[i], paths->items, has_own))
            paths->items[kept++] = paths->items[i];
    paths->count = kept;
}

// An awaiter holds the handle of the coroutine that it is for, or points to a task that does.
static bool may_lead_to_child(const struct member_path *path)
{
    bool is_typed = path->promise_name != 0 || path->end == TO_PROMISE;
    return !path->is_many && !path->is_in_union && path->end != TO_ANYTHING &&
           path->rank != RANK_CONTINUATION && path->rank != RANK_KIN &&
           (path->hops == 0 || is_typed);
}

static void plan_awaiter(struct links *links, const struct type *awaiter, struct awaiter_plan *out)
{
    SCOPED(vector_deinit) struct path_vector paths = {0};
    struct search search = {.arena = &links->arena, .out = &paths};
    for (; search.hop_limit <= 1 && !out->child; search.hop_limit++) {
        paths.count = 0;
        search_paths(&search, &fresh_draft, object_at(awaiter, 0));
        vector_each (path, &paths)
            if (may_lead_to_child(path) && (!out->child || path->promise_name))
                out->child = arena_copy(&links->arena, path, 1, sizeof(*path));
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

    SCOPED(vector_deinit) struct path_vector paths = {0};
    struct rule_site site = rule_site_at(links, type->resume.address, &paths);
    if (!rules_apply_to_promise(&site, object_at(promise, offset)))
        search_promise(links, object_at(promise, offset), &paths);
    plan->paths = path_list_keep(links, &paths);
    plan->is_first_remembered =
        paths.count > 0 && paths.items[0].hops == 0 && !paths.items[0].is_many;
    plan->has_one_handle = plan->is_first_remembered && paths.items[0].end == TO_FRAME;
    for (size_t i = 1; i < paths.count; i++)
        plan->has_one_handle &= !path_may_add_awaiters(&paths.items[i]);
    return plan;
}

void links_remember(const struct link_plan *plan, struct reader *reader,
                    struct coroutine *coroutine)
{
    uint64_t address = coroutine->address, awaited = 0;
    coroutine->memo[MEMO_CONTINUATION] =
        plan->is_first_remembered ? path_word(plan->paths.items, reader, address) : 0;

    uint64_t offset = cxx_point_of(coroutine)->awaiter.offset;
    const struct awaiter_plan *awaiter = offset ? awaiter_plan_in(plan, coroutine) : NULL;
    if (awaiter && awaiter->child)
        awaited = path_word(awaiter->child, reader, address + offset);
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
        SCOPED(vector_deinit) struct path_vector paths = {0};
        struct search search = {.hop_limit = AWAITER_HOP_LIMIT,
                                .finds_definitions = true,
                                .arena = &links->arena,
                                .out = &paths};
        search_paths(&search, &fresh_draft, object_at(cxx_point_of(coroutine)->awaiter.type, 0));
        awaiter->paths = path_list_keep(links, &paths);
        awaiter->name = type_name_hash(cxx_point_of(coroutine)->awaiter.type);
        awaiter->is_joining = is_named_for_joining(cxx_point_of(coroutine)->awaiter.type);
        awaiter->is_searched = true;
    }
    return awaiter;
}

static void search_argument(struct links *links, const struct cxx_type *type, struct cxx_slot slot,
                            struct path_vector *out)
{
    struct path_draft draft = fresh_draft;
    draft.path.is_from_argument = true;
    if (!slot.offset) {
        // An optimiser may have scattered its members, so the first word of a path can be any.
        draft.path.is_guessed = true;
        uint64_t words = min_u64(type->base.size / WORD_SIZE, GUESSED_WORD_LIMIT);
        draft_add(&draft, (struct member_step){STEP_ARRAY, 0, WORD_SIZE, words});
    }
    SCOPED(vector_deinit) struct path_vector found = {0};
    struct rule_site site = rule_site_at(links, type->resume.address, &found);
    rules_apply_to_handlers(&site, &draft, object_at(slot.type, slot.offset));
    struct search search = {.hop_limit = PROMISE_HOP_LIMIT, .arena = &links->arena, .out = &found};
    if (found.count == 0)
        search_paths(&search, &draft, object_at(slot.type, slot.offset));

    vector_each (path, &found) {
        bool is_handle = path->end == TO_FRAME && path->rank != RANK_DOWNWARD &&
                         !path->is_in_union && path->is_many == path->is_guessed;
        bool is_heard =
            path->hops > 0 ? path->is_in_latch : type->frees_itself && !path->promise_name;
        if ((path->rank != RANK_RULED && !(is_handle && is_heard)) ||
            (path->is_guessed && path->hops == 0))
            continue;
        if (path->is_guessed)
            ((struct member_step *)path->steps)[1].offset = 0;
        vector_push(out, *path);
    }
}

struct path_list plan_argument_paths(struct links *links, const struct coroutine *coroutine)
{
    struct cxx_type *type = cxx_type_of(coroutine->point->type);
    struct link_plan *plan = (struct link_plan *)type->plan;
    if (!plan->has_argument_paths) {
        SCOPED(vector_deinit) struct path_vector paths = {0};
        cxx_read_variables(type);
        for (size_t i = 0; i < type->variable_count; i++)
            if (type->variables[i].role == VARIABLE_ARGUMENT)
                search_argument(links, type, type->variables[i].slot, &paths);
        plan->argument_paths = path_list_keep(links, &paths);
        plan->has_argument_paths = true;
    }
    return plan->argument_paths;
}
