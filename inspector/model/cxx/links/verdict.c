#include "model/cxx/links/verdict.h"

// What the parent's current awaiter says of a link.
enum testimony {
    AWAITER_UNKNOWN,
    AWAITER_AGREES,    // it leads to the child
    AWAITER_SHARES,    // it leads to the very word in which the child found the parent
    AWAITER_MAY_AGREE, // its type could do either, but its bytes are not to be had
    AWAITER_UNRELATED,
    AWAITER_IS_FOR_ANOTHER,
};

bool rests_at_yield(const struct coroutine *coroutine)
{
    enum cxx_point_kind kind = cxx_point_of(coroutine)->kind;
    return coroutine->state != COROUTINE_RUNNING &&
           (kind == CXX_POINT_YIELD ||
            (kind == CXX_POINT_UNKNOWN && plan_of(coroutine)->is_generator));
}

uint64_t frame_find_pointer(struct links *links, const struct coroutine *holder, struct range part,
                            const struct coroutine *other)
{
    uint64_t word, end = min_u64(part.end, part.start + SEARCHED_BYTES_LIMIT);
    for (uint64_t offset = part.start; offset < end; offset += WORD_SIZE)
        if (target_read_word(links->context->target, holder->address + offset, &word) &&
            designates(word, other))
            return offset;
    return 0;
}

static bool lies_in(uint64_t address, const struct coroutine *coroutine)
{
    return address - coroutine->address < coroutine->point->type->size;
}

// The awaiter's place must be known.
static bool lies_in_awaiter(uint64_t address, const struct coroutine *coroutine)
{
    struct cxx_slot slot = cxx_point_of(coroutine)->awaiter;
    return address - (coroutine->address + slot.offset) < type_size(slot.type);
}

// All that an awaiter leads to: the words that it reaches, and their places.
struct reach {
    struct map pointers, places;
};

static void reach_deinit(struct reach *reach)
{
    map_deinit(&reach->pointers);
    map_deinit(&reach->places);
}

void link_judge_forget(struct links *links)
{
    map_each (entry, &links->reaches) {
        reach_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&links->reaches);
}

static void read_reach(struct links *links, const struct coroutine *parent, struct reach *out)
{
    struct path_list paths = plan_search_awaiter(links, parent)->paths;
    uint64_t awaiter = parent->address + cxx_point_of(parent)->awaiter.offset;
    SCOPED(vector_deinit) struct found_word_vector words = {0};
    for (size_t i = 0; i < paths.count; i++) {
        struct member_path path = paths.items[i];
        // Those who wait beside the parent are not what it waits for; what has their list is.
        bool is_fellow = path.rank == RANK_CONTINUATION && path.hops > 0;
        bool is_list = is_fellow && path.is_many;
        words.count = 0;
        if (!is_list || path_cut_before_branch(&path))
            links_follow(links, &path, awaiter, &words);
        vector_each (found, &words) {
            struct coroutine child;
            map_add(&out->places, is_list ? found->pointer : found->place);
            if (!is_fellow && links_resolve(links, found->pointer, path.end, &child))
                map_add(&out->pointers, child.address);
        }
    }
}

static enum testimony hear_bytes(struct links *links, const struct link *link)
{
    SCOPED(reach_deinit) struct reach fresh = {0};
    struct reach *reach = map_get(&links->reaches, link->parent->address);
    if (!reach)
        read_reach(links, link->parent, reach = &fresh);
    if (fresh.places.count >= LONG_LIST) {
        *(reach = NEW(struct reach)) = fresh;
        fresh = (struct reach){0};
        map_insert(&links->reaches, link->parent->address)->pointer = reach;
    }
    if (map_find(&reach->pointers, link->child->address))
        return AWAITER_AGREES;
    uint64_t shared = link->path->is_many ? link->found.object : 0;
    return map_find(&reach->places, link->found.place) ||
                   (shared && map_find(&reach->places, shared))
               ? AWAITER_SHARES
               : AWAITER_UNRELATED;
}

static enum testimony hear_type(struct links *links, const struct link *link)
{
    const struct awaiter_plan *awaiter = plan_search_awaiter(links, link->parent);
    struct path_list paths = awaiter->paths;
    uint64_t holder = link->path->holder_name;
    for (const struct member_path *path = paths.items; path && path < paths.items + paths.count;
         path++) {
        bool names_child = path->promise_name
                               ? path->promise_name == plan_of(link->child)->promise_name
                               : path->rank != RANK_CONTINUATION && path->end != TO_ANYTHING;
        if (names_child || (holder && (path->holder_name == holder || path->is_in_latch)))
            return AWAITER_MAY_AGREE;
    }
    return holder && holder == awaiter->name ? AWAITER_MAY_AGREE : AWAITER_UNRELATED;
}

static bool awaits_another(struct links *links, const struct link *link)
{
    const struct coroutine *parent = link->parent;
    uint64_t awaited = parent->flags & AWAITS_OBJECT ? 0 : parent->memo[MEMO_AWAITED];
    struct coroutine other;
    return awaited && !designates(awaited, parent) &&
           links_resolve(links, awaited, TO_ANYTHING, &other) && other.state != COROUTINE_FINISHED;
}

static enum testimony hear_awaiter(struct links *links, const struct link *link)
{
    const struct coroutine *parent = link->parent;
    struct cxx_slot slot = cxx_point_of(parent)->awaiter;
    if (!slot.type || !awaiter_plan_in(plan_of(parent), parent))
        return AWAITER_UNKNOWN;
    if (!slot.offset)
        return hear_type(links, link);
    if (lies_in_awaiter(link->found.place, parent))
        return AWAITER_SHARES;
    enum testimony testimony = hear_bytes(links, link);
    if (testimony != AWAITER_UNRELATED)
        return testimony;
    if (awaits_another(links, link))
        return AWAITER_IS_FOR_ANOTHER;
    // An awaiter may have given its handle away, and Clang may not have stored a member at all.
    bool is_optimised = !cxx_type_of(parent->point->type)->compiler->keeps_all_variables &&
                        !(parent->flags & AWAITS_OBJECT);
    bool is_emptied =
        awaiter_plan_in(plan_of(parent), parent)->child && !parent->memo[MEMO_AWAITED];
    return is_optimised || is_emptied ? hear_type(links, link) : AWAITER_UNRELATED;
}

// Whether no member of the promise has a better claim to be the continuation.
static bool is_best(const struct link *link)
{
    const struct member_path *first = plan_of(link->child)->paths.items;
    return link->path->rank != RANK_DOWNWARD &&
           (link->path->rank >= RANK_CONTINUATION || link->path->is_from_argument ||
            link->path->rank == first->rank);
}

static bool has_rival(const struct link *link)
{
    struct path_list paths = plan_of(link->child)->paths;
    return link->path->rank < RANK_CONTINUATION && paths.count > 1 &&
           paths.items[1].rank == paths.items[0].rank && paths.items[1].hops == 0 &&
           paths.items[1].end != TO_ANYTHING;
}

static enum link_verdict judge_yielded(const struct link *link, enum testimony testimony)
{
    bool is_nested = cxx_point_of(link->parent)->kind == CXX_POINT_YIELD;
    if (testimony == AWAITER_SHARES || (is_nested && testimony == AWAITER_MAY_AGREE))
        return is_best(link) ? LINK_CERTAIN : LINK_REJECTED;
    // A generator that yields another's values may need no awaiter of its own for that.
    bool may_delegate = is_nested && link->path->rank >= RANK_KIN &&
                        plan_of(link->parent)->promise_name == plan_of(link->child)->promise_name;
    return may_delegate ? LINK_INFERRED : LINK_REJECTED;
}

// The word is in the child's own promise.
static enum link_verdict judge_direct(struct links *links, const struct link *link,
                                      enum testimony testimony)
{
    const struct member_path *path = link->path;
    const struct coroutine *parent = link->parent;
    bool is_plain = path->end != TO_ANYTHING && !path->is_in_union;
    if (!is_best(link))
        return LINK_REJECTED;
    // A helper that was handed the handle, by an awaiter that starts several.
    if (path->is_from_argument)
        return testimony != AWAITER_UNKNOWN && (path->rank == RANK_CONTINUATION ||
                                                plan_search_awaiter(links, parent)->is_joining)
                   ? LINK_INFERRED
                   : LINK_REJECTED;
    if (testimony != AWAITER_UNRELATED)
        return has_rival(link) || (!is_plain && path->rank < RANK_CONTINUATION) ? LINK_INFERRED
                                                                                : LINK_CERTAIN;
    // Fork and join need nothing in the awaiter, nor does a promise that keeps its callee.
    return path->rank >= RANK_CONTINUATION || plan_search_awaiter(links, parent)->is_joining ||
                   frame_find_pointer(links, parent, plan_of(parent)->promise, link->child)
               ? LINK_INFERRED
               : LINK_REJECTED;
}

// What both promises point to is a part of their world, such as a scheduler.
static bool is_common_ground(struct links *links, const struct link *link)
{
    struct reader *reader = links->context->target->reader;
    struct path_list paths = plan_of(link->parent)->paths;
    for (size_t i = 0; i < paths.count && !link->path->is_from_argument; i++)
        if (paths.items[i].hops > 0 && paths.items[i].holder_name == link->path->holder_name &&
            path_first_hop(&paths.items[i], reader, link->parent->address) ==
                path_first_hop(link->path, reader, link->child->address))
            return true;
    return false;
}

// The word is in an object that others may share.
static enum link_verdict judge_shared(struct links *links, const struct link *link,
                                      enum testimony testimony)
{
    const struct member_path *path = link->path;
    bool is_parents = lies_in(link->found.place, link->parent);
    bool is_telling = path->rank >= RANK_CONTINUATION || path->is_in_latch;
    if (path->rank == RANK_DOWNWARD || (!path->is_in_latch && is_common_ground(links, link)))
        return LINK_REJECTED;
    if (testimony == AWAITER_SHARES)
        return is_telling || is_parents ? LINK_CERTAIN : LINK_INFERRED;
    if (testimony == AWAITER_UNRELATED) {
        bool is_global = target_module_at(links->context->target, link->found.place) != NULL;
        bool is_bare = plan_search_awaiter(links, link->parent)->paths.count == 0;
        return is_telling && is_global && is_bare ? LINK_INFERRED : LINK_REJECTED;
    }
    if (is_parents)
        return is_telling || testimony == AWAITER_MAY_AGREE ? LINK_CERTAIN : LINK_INFERRED;
    bool is_plain = path->end != TO_ANYTHING && !path->is_guessed;
    return is_plain && (is_telling || testimony == AWAITER_MAY_AGREE) ? LINK_INFERRED
                                                                      : LINK_REJECTED;
}

// A task that is awaited as a sender continues into a hand-made frame in the state of that
// operation, which is a part of the awaiter.
static enum link_verdict judge_hand_made(const struct link *link)
{
    struct cxx_slot slot = cxx_point_of(link->parent)->awaiter;
    if (link->parent->state != COROUTINE_SUSPENDED ||
        (slot.type && type_size(slot.type) < CXX_HEADER_SIZE))
        return LINK_REJECTED;
    if (!slot.type || !slot.offset)
        return LINK_INFERRED;
    return lies_in_awaiter(link->found.pointer, link->parent) ? LINK_CERTAIN : LINK_REJECTED;
}

static enum link_verdict judge(struct links *links, struct link *link)
{
    const struct coroutine *child = link->child, *parent = link->parent;
    const struct member_path *path = link->path;
    bool has_yielded = rests_at_yield(child);
    bool is_mutual = designates(parent->memo[MEMO_AWAITED], child);
    if (parent->address == child->address)
        return is_mutual && path->rank == RANK_CONTINUATION ? LINK_CERTAIN : LINK_REJECTED;
    if (has_yielded && parent->state != COROUTINE_SUSPENDED)
        return LINK_REJECTED;
    if (path->end == TO_FRAME && link->found.pointer != parent->address)
        return judge_hand_made(link);
    if (is_mutual || (path->rank == RANK_RULED && !has_yielded))
        return LINK_CERTAIN;
    // Some libraries put a coroutine that is yet to start between the two, to change threads.
    if (parent->state == COROUTINE_UNSTARTED)
        return path->rank == RANK_CONTINUATION && path->hops == 0 ? LINK_CERTAIN : LINK_REJECTED;

    enum testimony testimony = hear_awaiter(links, link);
    if (testimony == AWAITER_AGREES)
        return LINK_CERTAIN;
    if (testimony == AWAITER_IS_FOR_ANOTHER || designates(child->memo[MEMO_AWAITED], parent))
        return LINK_REJECTED;
    if (has_yielded)
        return judge_yielded(link, testimony);
    link->is_presumed = path->hops == 0 && testimony != AWAITER_SHARES;
    return path->hops == 0 ? judge_direct(links, link, testimony)
                           : judge_shared(links, link, testimony);
}

static uint64_t pair_key(const struct coroutine *child, const struct coroutine *parent)
{
    return hash_mix(hash_mix(0, (uintptr_t)cxx_point_of(child)), (uintptr_t)cxx_point_of(parent));
}

bool link_is_plain(struct links *links, struct coroutine *child, const struct coroutine *parent)
{
    if (!plan_of(child)->has_one_handle)
        return false;
    if (parent->memo[MEMO_AWAITED] == child->address)
        return true;
    if (!map_find(&links->presumed_pairs, pair_key(child, parent)) ||
        designates(child->memo[MEMO_AWAITED], parent))
        return false;
    child->flags |= COROUTINE_LINK_PRESUMED;
    return true;
}

enum link_verdict link_judge(struct links *links, struct link *link)
{
    enum link_verdict verdict = judge(links, link);
    if (verdict == LINK_CERTAIN && link->is_presumed &&
        link->path == plan_of(link->child)->paths.items &&
        link->child->state == COROUTINE_SUSPENDED && !cxx_point_of(link->parent)->awaiter.offset)
        map_add(&links->presumed_pairs, pair_key(link->child, link->parent));
    // A coroutine that only has a latch at hand need not be one of those that count it down. One
    // that nobody can await has no other path to be heard from.
    bool is_doubtful =
        link->path->is_from_argument && link->path->rank != RANK_RULED &&
        (link->path->rank < RANK_KIN || !cxx_type_of(link->child->point->type)->frees_itself);
    return is_doubtful && verdict == LINK_CERTAIN ? LINK_INFERRED : verdict;
}
