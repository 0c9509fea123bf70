// Gathers the facts about each candidate, has it judged, and keeps the strongest.
#include "model/cxx/links/links.h"

#include <inttypes.h>

#include "base/names.h"
#include "model/cxx/links/awaiter.h"
#include "model/cxx/links/code_evidence.h"
#include "model/cxx/links/held.h"
#include "model/cxx/links/resolve.h"
#include "model/cxx/links/siblings.h"

enum {
    UNTYPED_PROMISE_BYTES = 64,
    EXPLAINED_LIMIT = 24,
    CHILD_LIMIT = 4096,
};

struct links *links_create(const struct model_context *context)
{
    struct links *links = NEW(struct links);
    links->context = context;
    return links;
}

void links_forget(struct links *links)
{
    links->idle_handle = 0;
    awaiters_forget(links);
    held_forget(links);
    map_deinit(&links->siblings);
    links->has_siblings = false;
    map_deinit(&links->barren);
    map_each (entry, &links->many_awaiters) {
        map_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&links->many_awaiters);
}

void links_review(const struct links *links)
{
    rules_warn_of_unmatched(&links->context->runtimes->rules);
}

void links_destroy(struct links *links)
{
    links_forget(links);
    map_deinit(&links->pointers);
    map_deinit(&links->true_types);
    map_deinit(&links->stop_texts);
    map_deinit(&links->presumed_pairs);
    arena_deinit(&links->arena);
    free(links);
}

// One verdict, kept to be explained.
struct judged {
    struct coroutine parent;
    uint64_t place;
    const char *member;
    struct link_verdict verdict;
};

struct judged_vector {
    VECTOR_OF(struct judged);
};

struct linking {
    struct walk walk;
    struct address_vector *out;
    size_t first; // of this child's awaiters in `out`
    bool is_presumed;
    struct judged_vector *judged; // NULL unless they are to be explained
};

static void linking_deinit(struct linking *linking)
{
    walk_deinit(&linking->walk);
}

// Two words for one waiter lie in one node, or else one of them is near the head of the list.
static bool is_new_awaiter(const struct linking *linking, uint64_t parent)
{
    const uint64_t *known = linking->out->items;
    size_t first = linking->first, end = linking->out->count;
    for (size_t i = 0; i < min_u64(end - first, LONG_LIST); i++)
        if (known[first + i] == parent || known[end - 1 - i] == parent)
            return false;
    return true;
}

static void keep(struct linking *linking, struct judged judged, bool is_presumed)
{
    if (linking->judged)
        vector_push(linking->judged, judged);
    enum link_strength strength = judged.verdict.strength, best = linking->walk.strength;
    // Those in one list of waiters need not all show it in the same way.
    if (strength == LINK_DROPPED || (strength < best && strength < LINK_CERTAIN))
        return;
    if (strength > best) {
        linking->out->count = linking->first;
        linking->walk.strength = strength;
        linking->is_presumed = is_presumed;
    }
    if ((strength >= best || !plan_of(linking->walk.child)->has_one_awaiter) &&
        is_new_awaiter(linking, judged.parent.address))
        vector_push(linking->out, judged.parent.address);
}

static uint64_t pair_key(const struct coroutine *child, const struct coroutine *parent)
{
    return hash_mix((uintptr_t)cxx_point_of(child), (uintptr_t)cxx_point_of(parent));
}

static bool is_only_word(const struct candidate *candidate)
{
    const struct link_plan *plan = plan_of(candidate->child);
    const struct member_path *path = candidate->path;
    bool is_counted = candidate->route == ROUTE_PROMISE && path && path->end <= TO_PROMISE;
    return plan->handle_count == is_counted ||
           (candidate->route == ROUTE_CONTINUATIONS && !plan->has_own_handle);
}

static void weigh_holder(struct links *links, const struct candidate *candidate,
                         struct link_facts *facts)
{
    struct target *target = links->context->target;
    const struct coroutine *parent = candidate->parent;
    uint64_t first = candidate->first_pointer;
    if (!candidate->entered_at)
        return;
    bool is_parents = lies_in_frame(candidate->word.place, parent);
    facts->is_private = is_parents || candidate->is_owned;
    facts->is_public = !is_parents && (target_module_at(target, candidate->word.place) ||
                                       (candidate->is_in_list && !candidate->is_owned) ||
                                       (candidate->route != ROUTE_LATCH &&
                                        frame_find_pointer(links, parent, plan_of(parent)->promise,
                                                           (struct range){first, first + 1})));
}

static enum link_strength consider(struct walk *walk, const struct candidate *candidate)
{
    struct links *links = walk->links;
    const struct coroutine *child = candidate->child, *parent = candidate->parent;
    struct link_facts facts = {
        .route = candidate->route,
        .tie = TIE_UNKNOWN,
        .parent_state = parent->state,
        .is_ruled = candidate->is_ruled,
        .is_only_word = is_only_word(candidate),
        .is_handle = candidate->path && path_is_untyped_handle(candidate->path),
        .points_inside = candidate_points_inside(candidate),
        .is_same = child->address == parent->address,
        // A task may use co_yield as another co_await, but a generator has no callbacks.
        .child_has_yielded = rests_at_yield(child) && candidate->route != ROUTE_CONTINUATIONS,
        .parent_has_yielded = cxx_point_of(parent)->kind == CXX_POINT_YIELD,
        .child_frees_itself = cxx_type_of(child->point->type)->frees_itself,
    };
    // Most links are settled by a rule or by pointers both ways, so the rest is read only if not.
    struct link_verdict verdict = link_judge(&facts);
    if (verdict.strength != LINK_MUTUAL) {
        facts.tie = awaiter_tie(links, candidate);
        if (facts.tie != TIE_HOLDS_CHILD) {
            facts.child_awaits_parent =
                designates(plan_awaited_pointer(child, links->context->target->reader), parent);
            facts.wait_side_by_side = awaiters_are_alike(links, child, parent);
            weigh_holder(links, candidate, &facts);
        }
        verdict = link_judge(&facts);
    }
    if (verdict.strength == LINK_NEEDS_CODE) {
        code_weigh(links, candidate, &facts);
        verdict = link_judge(&facts);
    }

    bool is_presumed = verdict.strength == LINK_CERTAIN && facts.route == ROUTE_PROMISE &&
                       facts.tie >= TIE_NONE && !facts.counts_down && !facts.parent_stored_here &&
                       !candidate->first_of_list && parent->state != COROUTINE_UNSTARTED;
    if (is_presumed && plan_of(child)->likely_count == 1 && facts.is_only_word &&
        child->state == COROUTINE_SUSPENDED && !awaiter_address(links, parent))
        map_add(&links->presumed_pairs, pair_key(child, parent));
    keep(CONTAINER_OF(walk, struct linking, walk),
         (struct judged){*parent, candidate->word.place,
                         candidate->path ? candidate->path->member : NULL, verdict},
         is_presumed);
    return walk->strength;
}

bool link_is_plain(struct links *links, struct coroutine *child, const struct coroutine *parent)
{
    if (!plan_of(child)->has_one_awaiter)
        return false;
    if (parent->memo[MEMO_AWAITED] == child->address)
        return true;
    if (!map_find(&links->presumed_pairs, pair_key(child, parent)) ||
        designates(child->memo[MEMO_AWAITED], parent))
        return false;
    child->flags |= COROUTINE_LINK_PRESUMED;
    return true;
}

// With no debug info. A promise comes before all else in a frame, so of two frames that point to
// each other, the child does so sooner.
static void guess_without_types(struct linking *linking)
{
    struct links *links = linking->walk.links;
    const struct coroutine *child = linking->walk.child;
    uint64_t end =
        min_u64(CXX_HEADER_SIZE + UNTYPED_PROMISE_BYTES, child->point->type->size ?: UINT64_MAX);
    for (uint64_t offset = CXX_HEADER_SIZE, word; offset < end; offset += WORD_SIZE) {
        struct coroutine parent;
        if (!target_read_word(links->context->target, child->address + offset, &word) ||
            designates(word, child) || !links_resolve(links, word, TO_ANYTHING, &parent) ||
            parent.state == COROUTINE_FINISHED || parent.state == COROUTINE_UNSTARTED)
            continue;
        struct range whole = {CXX_HEADER_SIZE, parent.point->type->size};
        struct range start = {child->address, child->address + CXX_HEADER_SIZE + 1};
        if (frame_find_pointer(links, &parent, whole, start) > offset) {
            const struct reason *reason = REASON(
                UNCONFIRMED, "there is no debug info, but the two frames point to each other");
            keep(linking,
                 (struct judged){parent, child->address + offset, NULL, link_stands(reason)},
                 false);
            return;
        }
    }
}

// A helper of `when_all` often has the latch, or the handle itself, among its arguments.
static void follow_arguments(struct linking *linking)
{
    struct walk *walk = &linking->walk;
    const struct link_plan *plan = plan_read_arguments(walk->links, walk->child);
    walk_paths(walk, plan->handler_paths);
    if (walk->strength != LINK_DROPPED || !plan->has_object_arguments ||
        walk->child->state == COROUTINE_UNSTARTED)
        return;
    SCOPED(vector_deinit) struct resumed_word_vector words = {0};
    code_resumed_words(walk->links, walk->child, &words);
    vector_each (found, &words) {
        struct coroutine parent;
        if (links_resolve(walk->links, found->word.pointer, TO_FRAME, &parent) &&
            parent.state != COROUTINE_FINISHED && parent.address != walk->child->address &&
            // One that resumes it in turn is its own child, such as a generator.
            !designates(parent.memo[MEMO_CONTINUATION], walk->child))
            consider(walk, &(struct candidate){walk->child, &parent,
                                               found->latch ? ROUTE_LATCH : ROUTE_ARGUMENT,
                                               found->word, .entered_at = found->latch});
    }
}

static bool promise_leads_nowhere(const struct links *links, const struct coroutine *child)
{
    const struct link_plan *plan = plan_of(child);
    uint64_t word = child->memo[MEMO_CONTINUATION];
    return plan->paths.count == 1 && plan->likely_count == 1 &&
           (!word || word == links->idle_handle);
}

static void follow_promise(struct linking *linking)
{
    struct walk *walk = &linking->walk;
    walk->best_visit = NO_VISIT;
    if (linking->judged || !promise_leads_nowhere(walk->links, walk->child))
        walk_paths(walk, plan_of(walk->child)->paths);
}

// For the index of held futures. The walk is the caller's to release.
static uint64_t parent_by_promise(struct walk *walk, struct coroutine *child)
{
    SCOPED(vector_deinit) struct address_vector parents = {0};
    struct linking linking = {{cxx_model_of(coroutine_model(child))->links, child, consider},
                              &parents};
    follow_promise(&linking);
    *walk = linking.walk;
    return parents.count > 0 ? parents.items[0] : 0;
}

static void follow_future(struct linking *linking)
{
    struct walk *walk = &linking->walk;
    uint64_t future = held_future_of(walk->links, walk->child);
    struct coroutine parent;
    if (!future)
        return;
    const struct reason *reason =
        REASON(AGREEMENT, "this coroutine and its future point to each other, and the future is "
                          "one of several that it awaits");
    struct candidate candidate = {walk->child, &parent, ROUTE_SHARED, {future}};
    bool is_in_frame =
        resolve_frame_around(cxx_model_of(coroutine_model(walk->child)), future, &parent);
    enum awaiter_tie tie = is_in_frame ? awaiter_tie(walk->links, &candidate) : TIE_UNKNOWN;
    if (tie == TIE_NONE || tie == TIE_FOR_ANOTHER || tie == TIE_TYPE_UNFIT) {
        reason = REASON(AGREEMENT, "it has this coroutine's future, but awaits something else");
        keep(linking, (struct judged){parent, future, NULL, {LINK_DROPPED, reason}}, false);
        return;
    }
    struct holding holding = tie <= TIE_SHARES ? (struct holding){.parent = parent.address, true}
                                               : held_by(walk, future, parent_by_promise);
    if (!holding.is_certain)
        reason = REASON(UNCONFIRMED,
                        "this coroutine's future seems to be in an array of those that it awaits");
    if (holding.parent != walk->child->address &&
        links_resolve(walk->links, holding.parent, TO_FRAME, &parent))
        keep(linking, (struct judged){parent, future, NULL, link_stands(reason)}, false);
}

static bool is_awaited_by(struct links *links, struct coroutine *child, uint64_t parent);

static void follow_siblings(struct linking *linking)
{
    struct links *links = linking->walk.links;
    uint64_t address = sibling_parent(links, linking->walk.child, is_awaited_by);
    struct coroutine parent;
    const struct reason *reason = REASON(
        UNCONFIRMED,
        "it is a library's, and was given this coroutine together with the one that it awaits now");
    if (address && links_resolve(links, address, TO_FRAME, &parent))
        keep(linking, (struct judged){parent, 0, NULL, link_stands(reason)}, false);
}

static const char *find_awaiters(struct links *links, struct coroutine *coroutine,
                                 struct address_vector *out, struct judged_vector *judged)
{
    // Whoever awaited a finished coroutine has been told, and what it left behind is stale.
    if (coroutine->state == COROUTINE_FINISHED)
        return NULL;
    SCOPED(linking_deinit)
    struct linking linking = {{links, coroutine, consider}, out, out->count, .judged = judged};
    const struct walk *walk = &linking.walk;
    follow_promise(&linking);
    if (walk->strength == LINK_DROPPED && !walk->fault && coroutine->state != COROUTINE_UNSTARTED) {
        if (!plan_of(coroutine)->promise_name)
            guess_without_types(&linking);
        else
            follow_future(&linking);
    }
    if (walk->strength == LINK_DROPPED && !walk->fault && plan_of(coroutine)->promise_name)
        follow_arguments(&linking);
    if (walk->strength == LINK_DROPPED && !walk->fault)
        follow_siblings(&linking);
    if (walk->strength == LINK_INFERRED)
        coroutine->flags |= COROUTINE_LINKS_INFERRED;
    if (linking.is_presumed)
        coroutine->flags |= COROUTINE_LINK_PRESUMED;
    return walk->strength == LINK_DROPPED ? walk->fault : NULL;
}

// Each way that find_awaiters() tries is closed, by what it has learned from other frames.
bool link_is_plain_root(const struct links *links, const struct coroutine *coroutine)
{
    const struct link_plan *plan = plan_of(coroutine);
    return promise_leads_nowhere(links, coroutine) && plan->has_own_handle &&
           plan->has_read_arguments && plan->handler_paths.count == 0 &&
           (!plan->has_object_arguments || code_resumes_no_word(plan)) && links->has_siblings &&
           !map_find(&links->siblings, coroutine->address);
}

const char *links_awaiters(struct links *links, struct coroutine *coroutine,
                           struct address_vector *out)
{
    return find_awaiters(links, coroutine, out, NULL);
}

// Those that await a shared task are found once, and not once for each of them.
static bool is_awaited_by(struct links *links, struct coroutine *child, uint64_t parent)
{
    struct map *set = map_get(&links->many_awaiters, child->address);
    if (set)
        return map_find(set, parent) != NULL;
    SCOPED(vector_deinit) struct address_vector awaiters = {0};
    links_awaiters(links, child, &awaiters);
    if (awaiters.count >= LONG_LIST)
        map_insert(&links->many_awaiters, child->address)->pointer = set = NEW(struct map);
    bool is_found = false;
    vector_each (awaiter, &awaiters) {
        is_found |= *awaiter == parent;
        if (set)
            map_add(set, *awaiter);
    }
    return is_found;
}

void links_children(struct links *links, const struct coroutine *parent, bool is_thorough,
                    struct address_vector *out)
{
    struct target *target = links->context->target;
    struct coroutine child;
    uint64_t word = plan_awaited_pointer(parent, target->reader);
    bool is_plain = word && links_resolve(links, word, TO_ANYTHING, &child) &&
                    is_awaited_by(links, &child, parent->address);
    if (!is_thorough) {
        if (is_plain)
            vector_push(out, child.address);
        return;
    }
    SCOPED(vector_deinit) struct address_vector pointers = {0};
    vector_push(&pointers, word);
    awaiter_children(links, parent, &pointers);
    uint64_t size = is_plain ? 0 : min_u64(parent->point->type->size, SEARCHED_BYTES_LIMIT);
    for (uint64_t offset = CXX_HEADER_SIZE; offset < size; offset += WORD_SIZE) {
        vector_push(&pointers, parent->address + offset); // a child may lie in the frame
        if (target_read_word(target, parent->address + offset, &word))
            vector_push(&pointers, word);
    }
    vector_sort(&pointers, compare_leading_u64);
    size_t first = out->count;
    vector_each (pointer, &pointers)
        if (*pointer && out->count - first < CHILD_LIMIT && !designates(*pointer, parent) &&
            links_resolve(links, *pointer, TO_ANYTHING, &child) &&
            (out->count == first || *vector_last(out) != child.address) &&
            is_awaited_by(links, &child, parent->address))
            vector_push(out, child.address);
}

static void explain_verdict(const struct judged *judged, bool stands, struct explanation *out)
{
    SCOPED(text_deinit) struct text who = {0};
    name_shorten(judged->parent.point->type->function ?: "??", &who);
    text_format(&who, " at 0x%" PRIx64, judged->parent.address);
    if (judged->member)
        text_format(&who, ", found in `%s` at 0x%" PRIx64, judged->member, judged->place);
    else if (judged->place)
        text_format(&who, ", found by the word at 0x%" PRIx64, judged->place);
    if (stands || judged->verdict.strength == LINK_DROPPED)
        explain(out, ABOUT_AWAITED_BY, judged->verdict.reason, "%s %s",
                stands ? "awaited by" : "dropped", who.chars);
    else
        explain(out, ABOUT_AWAITED_BY, NULL, "dropped %s: another has better evidence", who.chars);
}

void links_explain(struct links *links, const struct coroutine *coroutine, struct explanation *out)
{
    struct coroutine child = *coroutine;
    SCOPED(vector_deinit) struct address_vector awaiters = {0};
    SCOPED(vector_deinit) struct judged_vector judged = {0};
    map_deinit(&links->barren);
    const char *fault = find_awaiters(links, &child, &awaiters, &judged);

    // Each candidate is named once, with its best verdict.
    SCOPED(map_deinit) struct map best = {0}, standing = {0};
    vector_each (awaiter, &awaiters)
        map_add(&standing, *awaiter);
    vector_each (each, &judged) {
        struct map_entry *entry = map_insert(&best, each->parent.address);
        const struct judged *known = entry->pointer;
        if (!known || each->verdict.strength > known->verdict.strength)
            entry->pointer = each;
    }
    size_t told = 0;
    for (int stands = 1; stands >= 0; stands--)
        vector_each (each, &judged)
            if (map_get(&best, each->parent.address) == each &&
                (map_find(&standing, each->parent.address) != NULL) == stands &&
                told++ < EXPLAINED_LIMIT)
                explain_verdict(each, stands, out);
    if (told > EXPLAINED_LIMIT)
        explain(out, ABOUT_AWAITED_BY, NULL, "and %zu more candidates", told - EXPLAINED_LIMIT);

    if (child.flags & COROUTINE_LINK_PRESUMED)
        explain(out, ABOUT_AWAITED_BY, NULL,
                "that awaiter does not say which coroutine it is for; if another coroutine names "
                "the same parent, `list` and `tree` mark both links as inferred");
    if (fault)
        explain(out, ABOUT_AWAITED_BY, NULL, "the chain ends here: %s", fault);
    else if (child.state == COROUTINE_FINISHED)
        explain(out, ABOUT_AWAITED_BY, REASON(RECORD, "it has finished"), "nothing awaits it");
    else if (judged.count == 0)
        explain(out, ABOUT_AWAITED_BY, NULL, "no coroutine is known to await it: %s",
                !plan_of(&child)->promise_name ? "there is no debug info for its promise"
                : plan_of(&child)->is_ruled    ? "the rules for its promise lead to none"
                                            : "neither its promise nor its last code leads to one");
}
