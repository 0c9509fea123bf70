#include "model/cxx/links/awaiter.h"

#include "model/cxx/links/resolve.h"
#include "model/cxx/links/search.h"

enum {
    HOP_LIMIT = 3, // an awaiter, one that it wraps, a task, and the state that the task shares
    SHARED_OBJECT_LIMIT = 32, // that are not the awaiter's own, and are read all the same
};

// All that an awaiter leads to.
struct reach {
    struct map children; // by frame: 1 if the awaiter holds it, 0 if a shared object does
    struct map places;   // of the pointers that it reaches, and the objects that those point to
    struct range_vector parts; // itself, and the objects in the same frame that it refers to
};

struct reach_search {
    struct links *links;
    const struct coroutine *parent;
    struct reach *out;
    struct map entered;
    unsigned shared_objects;
};

static void reach_deinit(struct reach *reach)
{
    map_deinit(&reach->children);
    map_deinit(&reach->places);
    vector_deinit(&reach->parts);
}

void awaiters_forget(struct links *links)
{
    map_each (entry, &links->reaches) {
        reach_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&links->reaches);
}

uint64_t awaiter_address(struct links *links, const struct coroutine *coroutine)
{
    const struct cxx_point *point = cxx_point_of(coroutine);
    if (point->awaiter.offset)
        return coroutine->address + point->awaiter.offset;
    struct cxx_pointer outside = point->outside_awaiter;
    uint64_t base = 0;
    if (outside.offset &&
        !target_read_word(links->context->target, coroutine->address + outside.offset, &base))
        return 0;
    return base + outside.addend;
}

static void read_object(struct reach_search *search, struct object object, unsigned hops,
                        bool is_own);

// A handle to any kind of coroutine is that of a waiter, unless a temporary awaiter has it.
static bool may_be_child(const struct reach_search *search, const struct member_path *path,
                         unsigned hops)
{
    const struct cxx_point *point = cxx_point_of(search->parent);
    return (!path_is_untyped_handle(path) && path->end != TO_ANYTHING) ||
           (hops == 0 && point->awaiter.offset && point->kind != CXX_POINT_YIELD);
}

static void read_pointer(struct reach_search *search, const struct member_path *path,
                         struct found_word word, unsigned hops, bool is_own)
{
    struct links *links = search->links;
    const struct coroutine *parent = search->parent;
    struct coroutine other;
    map_add(&search->out->places, word.place);
    if (designates(word.pointer, parent))
        return;
    if (resolve_frame_around(cxx_model_of(coroutine_model(parent)), word.pointer, &other) &&
        designates(word.pointer, &other)) {
        if (may_be_child(search, path, hops))
            map_insert(&search->out->children, other.address)->number |= is_own;
        return;
    }
    map_add(&search->out->places, word.pointer);
    is_own &= path->is_owner || lies_in_frame(word.pointer, parent);
    if (path->pointee && hops < HOP_LIMIT &&
        (is_own || search->shared_objects++ < SHARED_OBJECT_LIMIT) &&
        map_add(&search->entered, hash_mix(word.pointer, (uintptr_t)path->pointee)) &&
        // What its promise points to as well is a part of its world, such as a scheduler.
        (lies_in_frame(word.pointer, parent) ||
         !frame_find_pointer(links, parent, plan_of(parent)->promise,
                             (struct range){word.pointer, word.pointer + 1})))
        read_object(search, object_at(path->pointee, word.pointer), hops + 1, is_own);
}

static void read_object(struct reach_search *search, struct object object, unsigned hops,
                        bool is_own)
{
    uint64_t start = object.location.address;
    if (lies_in_frame(start, search->parent) && search->out->parts.count < SHARED_OBJECT_LIMIT)
        vector_push(&search->out->parts, (struct range){start, start + type_size(object.type)});
    struct path_list paths = plan_pointers(search->links, object.type);
    SCOPED(vector_deinit) struct found_word_vector words = {0};
    for (const struct member_path *path = paths.items; path && path < paths.items + paths.count;
         path++) {
        // Those in a shared object's list wait beside the parent, and may be very many.
        if (path->is_number || (path->is_many && (!is_own || !may_be_child(search, path, hops))))
            continue;
        words.count = 0;
        path_words(path, search->links->context->target, start, &words);
        vector_each (word, &words)
            read_pointer(search, path, *word, hops, is_own);
    }
}

// The result is `fresh`, unless it is large enough to be kept.
static const struct reach *reach_of(struct links *links, const struct coroutine *parent,
                                    uint64_t awaiter, struct reach *fresh)
{
    struct reach *reach = map_get(&links->reaches, parent->address);
    if (reach)
        return reach;
    struct reach_search search = {links, parent, fresh};
    read_object(&search, object_at(cxx_point_of(parent)->awaiter.type, awaiter), 0, true);
    map_deinit(&search.entered);
    map_add(&fresh->places, awaiter);
    if (fresh->places.count < LONG_LIST)
        return fresh;
    *(reach = NEW(struct reach)) = *fresh;
    *fresh = (struct reach){0};
    return map_insert(&links->reaches, parent->address)->pointer = reach;
}

static bool has_awaiter(const struct coroutine *coroutine)
{
    return cxx_point_of(coroutine)->awaiter.type && awaiter_plan_in(plan_of(coroutine), coroutine);
}

void awaiter_children(struct links *links, const struct coroutine *coroutine,
                      struct address_vector *out)
{
    uint64_t awaiter = has_awaiter(coroutine) ? awaiter_address(links, coroutine) : 0;
    SCOPED(reach_deinit) struct reach fresh = {0};
    const struct reach *reach = awaiter ? reach_of(links, coroutine, awaiter, &fresh) : &fresh;
    map_each (entry, &reach->children)
        vector_push(out, entry->key);
}

static bool names_child(const struct member_path *path, const struct coroutine *child)
{
    const struct type *promise = cxx_type_of(child->point->type)->promise.type;
    uint64_t name = path->end == TO_PROMISE ? path->pointee_name : path->promise_name;
    return name && promise && is_or_derives_from(promise, name);
}

static enum awaiter_tie tie_by_type(struct links *links, const struct candidate *candidate)
{
    const struct type *type = cxx_point_of(candidate->parent)->awaiter.type;
    const struct awaiter_plan *awaiter = plan_search_awaiter(links, candidate->parent);
    const struct type *promise = cxx_type_of(candidate->child->point->type)->promise.type;
    uint64_t holder = candidate->holder.type ? type_name_hash(candidate->holder.type) : 0;
    bool may_fit = (holder && is_or_derives_from(type, holder)) ||
                   (candidate_points_inside(candidate) && type_size(type) >= CXX_HEADER_SIZE);
    for (size_t i = 0; i < awaiter->paths.count; i++) {
        const struct member_path *path = &awaiter->paths.items[i];
        // It may point to a part of the promise: the state that it shares with its future.
        bool is_named = names_child(path, candidate->child) ||
                        (promise && path->hops == 1 && candidate->route == ROUTE_PROMISE &&
                         has_part(promise, path->holder_name));
        if (is_named && path->hops <= 1)
            return TIE_TYPE_NAMES_CHILD;
        may_fit |=
            is_named || (holder && path->holder_name == holder) ||
            ((path->hops == 0 || candidate->route == ROUTE_LATCH) && path_is_untyped_handle(path));
    }
    return may_fit ? TIE_TYPE_MAY_FIT : TIE_TYPE_UNFIT;
}

// It has a member for such a child, which it has emptied.
static bool has_given_up_child(struct links *links, const struct candidate *candidate,
                               uint64_t awaiter)
{
    struct path_list paths = plan_search_awaiter(links, candidate->parent)->paths;
    for (const struct member_path *path = paths.items; path && path < paths.items + paths.count;
         path++)
        if (!path->is_many && path->hops <= 1 && names_child(path, candidate->child) &&
            !path_word(path, links->context->target->reader, awaiter))
            return true;
    return false;
}

static enum awaiter_tie tie_by_bytes(struct links *links, const struct candidate *candidate,
                                     uint64_t awaiter, bool *is_empty)
{
    SCOPED(reach_deinit) struct reach fresh = {0};
    const struct reach *reach = reach_of(links, candidate->parent, awaiter, &fresh);
    const struct map_entry *child = map_find(&reach->children, candidate->child->address);
    bool points_inside = candidate_points_inside(candidate);
    *is_empty = reach->places.count <= 1;
    if (child && child->number)
        return TIE_HOLDS_CHILD;
    vector_each (part, &reach->parts)
        if (range_holds(*part, candidate->word.place) ||
            (points_inside && range_holds(*part, candidate->word.pointer)))
            return TIE_CONTAINS;
    if (child)
        return TIE_REACHES_CHILD;
    const uint64_t places[] = {candidate->word.place, candidate->entered_at,
                               points_inside ? candidate->word.pointer : 0,
                               candidate->entered_at ? candidate->first_pointer : 0};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (places[i] && map_find(&reach->places, places[i]))
            return TIE_SHARES;
    return TIE_NONE;
}

enum awaiter_tie awaiter_tie(struct links *links, const struct candidate *candidate)
{
    const struct coroutine *parent = candidate->parent;
    const struct cxx_point *point = cxx_point_of(parent);
    if (!has_awaiter(parent))
        return TIE_UNKNOWN;
    struct reader *reader = links->context->target->reader;
    uint64_t awaited = plan_awaited_pointer(parent, reader);
    if (designates(awaited, candidate->child))
        return TIE_HOLDS_CHILD;
    uint64_t start = awaiter_address(links, parent);
    // Where the code left no trace of the awaiter's place, the child's own pointers may show it.
    struct object holder = candidate->holder;
    if (!start && holder.type && lies_in_frame(holder.location.address, parent) &&
        type_name_hash(holder.type) == type_name_hash(point->awaiter.type))
        start = holder.location.address;
    if (!start)
        return tie_by_type(links, candidate);
    if (parent->address == candidate->child->address) {
        const struct member_path *first = awaiter_plan_in(plan_of(parent), parent)->children[0];
        bool is_own_task =
            first && first->promise_name && path_word(first, reader, start) == parent->address;
        return is_own_task ? TIE_HOLDS_CHILD : TIE_NONE;
    }

    bool is_empty;
    enum awaiter_tie tie = tie_by_bytes(links, candidate, start, &is_empty);
    if (tie != TIE_NONE)
        return tie;
    struct coroutine other;
    if (awaited && links_resolve(links, awaited, TO_ANYTHING, &other) &&
        other.state != COROUTINE_FINISHED)
        return TIE_FOR_ANOTHER;
    if (has_given_up_child(links, candidate, start))
        return TIE_TYPE_NAMES_CHILD;
    if (cxx_type_of(parent->point->type)->compiler->keeps_all_variables ||
        candidate_points_inside(candidate))
        return TIE_NONE;
    // The optimiser may not have stored a member at all.
    tie = tie_by_type(links, candidate);
    return tie == TIE_TYPE_NAMES_CHILD || (is_empty && tie == TIE_TYPE_MAY_FIT) ? tie : TIE_NONE;
}

bool awaiters_are_alike(struct links *links, const struct coroutine *one,
                        const struct coroutine *other)
{
    if (!has_awaiter(one) || !has_awaiter(other) || one->state != COROUTINE_SUSPENDED ||
        plan_search_awaiter(links, one)->name != plan_search_awaiter(links, other)->name)
        return false;
    struct reader *reader = links->context->target->reader;
    struct path_list paths = plan_pointers(links, cxx_point_of(one)->awaiter.type);
    uint64_t first = awaiter_address(links, one), second = awaiter_address(links, other);
    bool is_alike = first && first == second;
    for (const struct member_path *path = paths.items; path && path < paths.items + paths.count;
         path++) {
        if (names_child(path, one))
            return false;
        if (path->end != TO_OBJECT || path->is_many)
            continue;
        // With no bytes to compare, a list of such coroutines in the object is enough.
        struct path_list inner =
            first && second ? (struct path_list){0} : plan_pointers(links, path->pointee);
        for (size_t i = 0; i < inner.count; i++)
            is_alike |= inner.items[i].end == TO_PROMISE && inner.count > 1;
        uint64_t object = first && second ? path_word(path, reader, first) : 0;
        is_alike |= object && object == path_word(path, reader, second);
    }
    return is_alike;
}
