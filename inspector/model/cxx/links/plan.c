#include "model/cxx/links/plan.h"

#include "model/cxx/links/search.h"

enum {
    AWAITER_HOP_LIMIT = 3,
    LIKELY_WORD_LIMIT = 3,
    GUESSED_WORD_LIMIT = 256,
};

struct rule_site rule_site_at(struct links *links, uint64_t pc, struct path_vector *out)
{
    return (struct rule_site){links->context->runtimes, links->context->debuginfo, pc,
                              &links->arena, out};
}

struct path_list plan_pointers(struct links *links, const struct type *type)
{
    struct path_list *known = map_get(&links->pointers, (uintptr_t)type);
    if (known)
        return *known;
    SCOPED(vector_deinit) struct path_vector paths = {0};
    struct search search = {.wants_objects = true, .arena = &links->arena, .out = &paths};
    search_paths(&search, &fresh_draft, object_at(type, 0));
    struct path_list list = path_list_keep(&links->arena, &paths);
    map_insert(&links->pointers, (uintptr_t)type)->pointer =
        arena_copy(&links->arena, &list, 1, sizeof(list));
    return list;
}

// The order in which the words of a promise are tried, which changes only how long that takes.
enum likelihood {
    UNTYPED_HANDLE,
    TYPED_POINTER,
    UNTYPED_POINTER,
    UNLIKELY,
    LIKELIHOOD_COUNT,
};

static enum likelihood likelihood_of(const struct member_path *path)
{
    if (path->is_many || path->hops > 0 || path->is_number || path->end == TO_OBJECT)
        return UNLIKELY;
    if (path->end == TO_ANYTHING)
        return UNTYPED_POINTER;
    return path_is_untyped_handle(path) ? UNTYPED_HANDLE : TYPED_POINTER;
}

static bool starts_list(const struct member_path *path)
{
    const struct member *members;
    bool is_defined = path->end == TO_OBJECT && !path->pointee->is_declaration;
    for (size_t i = 0, count = is_defined ? type_members(path->pointee, &members) : 0; i < count;
         i++)
        if (is_pointer(members[i].type) &&
            type_unalias(type_target(type_unalias(members[i].type))) == path->pointee)
            return true;
    return false;
}

static void keep_paths(struct links *links, const struct path_vector *paths, struct link_plan *plan)
{
    SCOPED(vector_deinit) struct path_vector sorted = {0};
    for (enum likelihood likelihood = 0; likelihood < LIKELIHOOD_COUNT; likelihood++) {
        vector_each (path, paths)
            if (likelihood_of(path) == likelihood)
                vector_push(&sorted, *path);
        if (likelihood == TYPED_POINTER || (likelihood == UNTYPED_POINTER && !plan->likely_count))
            plan->likely_count = min_u64(sorted.count, LIKELY_WORD_LIMIT);
    }
    plan->paths = path_list_keep(&links->arena, &sorted);
    // A shared task may keep its first waiter apart from the others.
    plan->has_one_awaiter = !plan->is_ruled || paths->count == 1;
    vector_each (path, paths) {
        plan->handle_count += path->end == TO_FRAME || path->end == TO_PROMISE;
        plan->number_count += path->is_number;
        plan->has_own_handle |= path_is_untyped_handle(path) && !path->is_in_union;
        plan->has_one_awaiter &= !(path->is_many && path->end != TO_OBJECT) && !starts_list(path);
    }
}

static bool is_typed(const struct member_path *path)
{
    return !path->is_many && !path->is_in_union && (path->promise_name || path->end == TO_PROMISE);
}

static void add_child_path(struct links *links, struct awaiter_plan *plan,
                           const struct member_path *path)
{
    for (size_t i = 0; i < CHILD_PATH_LIMIT; i++) {
        if (!plan->children[i]) {
            plan->children[i] = arena_copy(&links->arena, path, 1, sizeof(*path));
            return;
        }
    }
}

// An awaiter holds the handle of the coroutine that it is for, or points to a task, which is little
// more than that handle. At a yield, a handle to any kind of coroutine is the consumer's.
static void plan_awaiter(struct links *links, const struct cxx_point *point,
                         struct awaiter_plan *out)
{
    SCOPED(vector_deinit) struct path_vector paths = {0};
    struct search search = {
        .hop_limit = 1, .wants_objects = true, .arena = &links->arena, .out = &paths};
    search_paths(&search, &fresh_draft, object_at(point->awaiter.type, 0));
    vector_each (path, &paths)
        if (path->hops == 0 && is_typed(path))
            add_child_path(links, out, path);
    vector_each (path, &paths) {
        bool is_alone = path->hops == 1 && path > paths.items && path[-1].hops == 0 &&
                        (path == vector_last(&paths) || path[1].hops == 0);
        if (is_alone && is_typed(path))
            add_child_path(links, out, path);
    }
    vector_each (path, &paths)
        if (path->hops == 0 && path_is_untyped_handle(path) && !path->is_many &&
            !path->is_in_union && point->kind != CXX_POINT_YIELD)
            add_child_path(links, out, path);
    out->object = waited_object_of(point->awaiter.type);
}

const struct link_plan *links_prepare(struct links *links, const struct cxx_type *type)
{
    struct link_plan *plan = ARENA_NEW(&links->arena, struct link_plan);
    plan->awaiters = arena_allocate(&links->arena, type->point_count + 1, sizeof(*plan->awaiters));
    SCOPED(map_deinit) struct map planned = {0};
    for (size_t ordinal = 0; ordinal < type->point_count; ordinal++) {
        const struct cxx_point *point = &type->points[ordinal];
        if (!point->awaiter.type || point->kind == CXX_POINT_INITIAL)
            continue;
        struct map_entry *entry =
            map_insert(&planned, hash_mix((uintptr_t)point->awaiter.type, point->kind));
        if (!entry->pointer)
            plan_awaiter(links, point, entry->pointer = &plan->awaiters[ordinal]);
        else
            plan->awaiters[ordinal] = *(const struct awaiter_plan *)entry->pointer;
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
    plan->is_ruled = rules_apply_to_promise(&site, object_at(promise, offset));
    struct search search = {promise, .wants_objects = true, .arena = &links->arena, .out = &paths};
    if (!plan->is_ruled)
        search_paths(&search, &fresh_draft, object_at(promise, offset));
    keep_paths(links, &paths, plan);
    return plan;
}

static bool is_own(const struct link_plan *plan, const struct coroutine *coroutine,
                   uint64_t pointer)
{
    return pointer == coroutine->address ||
           range_holds(plan->promise, pointer - coroutine->address);
}

static inline uint64_t awaited_pointer(const struct link_plan *plan,
                                       const struct awaiter_plan *awaiter,
                                       const struct coroutine *coroutine, struct reader *reader)
{
    uint64_t start = coroutine->address + cxx_point_of(coroutine)->awaiter.offset;
    for (size_t i = 0; i < CHILD_PATH_LIMIT && awaiter->children[i]; i++) {
        uint64_t pointer = path_word(awaiter->children[i], reader, start);
        if (pointer && !is_own(plan, coroutine, pointer))
            return pointer;
    }
    return 0;
}

uint64_t plan_awaited_pointer(const struct coroutine *coroutine, struct reader *reader)
{
    if (!(coroutine->flags & AWAITS_OBJECT))
        return coroutine->memo[MEMO_AWAITED];
    const struct link_plan *plan = plan_of(coroutine);
    return awaited_pointer(plan, awaiter_plan_in(plan, coroutine), coroutine, reader);
}

void links_remember(const struct link_plan *plan, struct reader *reader,
                    struct coroutine *coroutine)
{
    uint64_t address = coroutine->address, offset = cxx_point_of(coroutine)->awaiter.offset;
    const struct awaiter_plan *awaiter = offset ? awaiter_plan_in(plan, coroutine) : NULL;
    uint64_t child = awaiter ? awaited_pointer(plan, awaiter, coroutine, reader) : 0, word = 0;
    for (size_t i = 0; i < plan->likely_count && (!word || word == address); i++)
        word = path_word(&plan->paths.items[i], reader, address);
    coroutine->memo[MEMO_CONTINUATION] = word;
    coroutine->memo[MEMO_AWAITED] = child;

    // One that waits on a mutex, say, may have a coroutine of its own to be resumed through.
    uint64_t holder = address + offset;
    if (awaiter && awaiter->object.type && (!child || awaiter->object.kind != WAIT_UNKNOWN) &&
        (!awaiter->object.is_wrapped ||
         reader_word(reader, holder + awaiter->object.wrapped_offset, &holder)) &&
        reader_word(reader, holder + awaiter->object.offset, &word)) {
        coroutine->flags |= AWAITS_OBJECT;
        coroutine->memo[MEMO_AWAITED] = word;
    }
}

bool rests_at_yield(const struct coroutine *coroutine)
{
    enum cxx_point_kind kind = cxx_point_of(coroutine)->kind;
    return coroutine->state != COROUTINE_RUNNING &&
           (kind == CXX_POINT_YIELD ||
            (kind == CXX_POINT_UNKNOWN && plan_of(coroutine)->is_generator));
}

const struct awaiter_plan *plan_search_awaiter(struct links *links,
                                               const struct coroutine *coroutine)
{
    struct awaiter_plan *awaiter = awaiter_plan_in(plan_of(coroutine), coroutine);
    if (!awaiter->is_searched) {
        const struct type *type = cxx_point_of(coroutine)->awaiter.type;
        SCOPED(vector_deinit) struct path_vector paths = {0};
        struct search search = {.hop_limit = AWAITER_HOP_LIMIT,
                                .finds_definitions = true,
                                .arena = &links->arena,
                                .out = &paths};
        search_paths(&search, &fresh_draft, object_at(type, 0));
        awaiter->paths = path_list_keep(&links->arena, &paths);
        awaiter->name = type_name_hash(type);
        awaiter->is_searched = true;
    }
    return awaiter;
}

static void find_handlers(struct links *links, const struct cxx_type *type, struct cxx_slot slot,
                          struct path_vector *out)
{
    struct path_draft draft = fresh_draft;
    if (!slot.offset) {
        // An optimiser may have scattered its members, so the first word of a path can be any.
        draft.path.is_guessed = true;
        uint64_t words = min_u64(type->base.size / WORD_SIZE, GUESSED_WORD_LIMIT);
        draft_add(&draft, (struct member_step){STEP_ARRAY, 0, WORD_SIZE, words});
    }
    SCOPED(vector_deinit) struct path_vector found = {0};
    struct rule_site site = rule_site_at(links, type->resume.address, &found);
    rules_apply_to_handlers(&site, &draft, object_at(slot.type, slot.offset));
    vector_each (path, &found) {
        if (path->is_guessed && path->hops == 0)
            continue;
        if (path->is_guessed)
            ((struct member_step *)path->steps)[1].offset = 0;
        vector_push(out, *path);
    }
}

const struct link_plan *plan_read_arguments(struct links *links, const struct coroutine *coroutine)
{
    struct cxx_type *type = cxx_type_of(coroutine->point->type);
    struct link_plan *plan = (struct link_plan *)type->plan;
    if (plan->has_read_arguments)
        return plan;
    SCOPED(vector_deinit) struct path_vector paths = {0};
    cxx_read_variables(type);
    for (size_t i = 0; i < type->variable_count; i++) {
        const struct cxx_variable *variable = &type->variables[i];
        if (variable->role == VARIABLE_ARGUMENT)
            find_handlers(links, type, variable->slot, &paths);
        if ((variable->role == VARIABLE_ARGUMENT || variable->role == VARIABLE_CAPTURE) &&
            variable->slot.type)
            plan->has_object_arguments |= is_pointer(variable->slot.type) ||
                                          type_unalias(variable->slot.type)->kind == TYPE_STRUCT;
    }
    plan->handler_paths = path_list_keep(&links->arena, &paths);
    plan->has_read_arguments = true;
    return plan;
}
