// Follows a frame's paths, and keeps the coroutines that they lead to and that wait for it.

#include "base/warning.h"
#include "model/cxx/catalog.h"
#include "model/cxx/links/verdict.h"

extern const struct model_ops cxx_model;

enum {
    PROMISE_REACH = 256, // how far into a frame a pointer to a promise or its base may point
    AWAITER_REACH = 8 * KIB,
    SHARED_LEAD_LIMIT = 1 << 22,
    TWIN_SEARCH_LIMIT = 64, // of awaiters already found, in case two paths lead to one
    UNTYPED_PROMISE_BYTES = 64,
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
    link_judge_forget(links);
    map_deinit(&links->strangers);
    links->shared_leads = 0;
}

void links_review(const struct links *links)
{
    rules_warn_of_unmatched(&links->context->runtimes->rules);
}

void links_destroy(struct links *links)
{
    links_forget(links);
    map_deinit(&links->presumed_pairs);
    arena_deinit(&links->arena);
    free(links);
}

static bool frame_at(struct links *links, uint64_t address, struct coroutine *out)
{
    struct frame_finder *finder = links->context->finder;
    return finder->at(finder, address, out) && coroutine_model(out)->ops == &cxx_model;
}

bool links_resolve(struct links *links, uint64_t pointer, enum pointer_kind end,
                   struct coroutine *out)
{
    if (end != TO_PROMISE && frame_at(links, pointer, out))
        return true;
    uint64_t reach = end == TO_PROMISE ? PROMISE_REACH : end == TO_ANYTHING ? CXX_HEADER_SIZE : 0;
    for (uint64_t back = CXX_HEADER_SIZE; back <= reach; back += WORD_SIZE)
        if (frame_at(links, pointer - back, out))
            return designates(pointer, out);
    return false;
}

void links_follow(struct links *links, const struct member_path *path, uint64_t start,
                  struct found_word_vector *out)
{
    bool may_be_shared = path->is_many && path->hops > 0 && !path->is_guessed;
    if (may_be_shared && links->shared_leads > SHARED_LEAD_LIMIT) {
        warning_add(
            "many coroutines point to long lists of others, so some links were not followed; "
            "say which to follow with --rules");
        return;
    }
    size_t before = out->count;
    path_words(path, links->context->target, start, out);
    if (may_be_shared && out->count - before >= LONG_LIST)
        links->shared_leads += out->count - before;
}

struct linking {
    struct links *links;
    struct coroutine *child;
    struct address_vector *out;
    size_t first; // of this child's awaiters in `out`
    enum link_verdict verdict;
    const char *fault;
};

// What lies where a frame was expected, and none is alive.
enum header {
    HEADER_UNREADABLE,
    HEADER_JUNK,
    HEADER_OF_DESTROYED,
    HEADER_HAND_MADE, // by a library, so that a handle calls a plain function
};

static enum header read_header(const struct linking *linking, uint64_t frame)
{
    struct target *target = linking->links->context->target;
    uint64_t resume, destroy;
    if (!target_read_word(target, frame + CXX_RESUME_WORD, &resume) ||
        !target_read_word(target, frame + CXX_DESTROY_WORD, &destroy))
        return HEADER_UNREADABLE;
    if (catalog_destroyed_by(cxx_model_of(coroutine_model(linking->child)), destroy))
        return HEADER_OF_DESTROYED;
    return target_module_at(target, resume) ? HEADER_HAND_MADE : HEADER_JUNK;
}

// Why a continuation is no live frame; NULL if it is something else that can be resumed, such as
// the no-op coroutine.
static const char *explain_miss(struct linking *linking, const struct member_path *path,
                                uint64_t pointer)
{
    const struct model_context *context = linking->links->context;
    enum header header =
        read_header(linking, pointer - (path->end == TO_PROMISE ? CXX_HEADER_SIZE : 0));
    if (header == HEADER_OF_DESTROYED)
        return LINK_DESTROYED;
    if (target_module_at(context->target, pointer)) {
        linking->links->idle_handle = pointer;
        return NULL;
    }
    if (heap_block_at(context->heap, pointer).status == HEAP_FREE)
        return LINK_DESTROYED;
    return header == HEADER_HAND_MADE || (header == HEADER_JUNK && path->end != TO_FRAME)
               ? NULL
               : "its continuation is not a live coroutine";
}

// Whether the word is surely a continuation, so that it is a fault if it leads nowhere.
static bool is_relied_on(const struct linking *linking, const struct member_path *path)
{
    struct path_list paths = plan_of(linking->child)->paths;
    bool is_only = paths.count == 1 && path->rank != RANK_DOWNWARD && path->end == TO_FRAME;
    return path->hops == 0 && !path->is_in_union && !path->is_from_argument &&
           (path->rank >= RANK_CONTINUATION || is_only) && !rests_at_yield(linking->child) &&
           linking->child->state != COROUTINE_UNSTARTED;
}

// The frame that an address lies in, as that of an awaiter does.
static bool frame_around(struct linking *linking, uint64_t address, struct coroutine *out)
{
    struct cxx_model *model = cxx_model_of(coroutine_model(linking->child));
    struct target *target = linking->links->context->target;
    uint64_t word;
    for (uint64_t back = CXX_HEADER_SIZE;
         back <= AWAITER_REACH &&
         target_read_word(target, address - back + CXX_DESTROY_WORD, &word);
         back += WORD_SIZE) {
        if (!catalog_destroyed_by(model, word) || !frame_at(linking->links, address - back, out))
            continue;
        if (back < out->point->type->size)
            return true;
        if (!(out->flags & COROUTINE_EMBEDDED))
            break;
    }
    return false;
}

// Whether a word that is not a frame's address may yet point into the awaiting coroutine.
static bool may_point_inside(struct linking *linking, const struct member_path *path,
                             uint64_t pointer)
{
    if (path->end == TO_FRAME)
        return path->rank >= RANK_CONTINUATION && path->hops == 0 &&
               !target_module_at(linking->links->context->target, pointer) &&
               read_header(linking, pointer) == HEADER_HAND_MADE;
    return path->end == TO_ANYTHING && path->rank != RANK_DOWNWARD && !path->is_from_argument &&
           path->rank == plan_of(linking->child)->paths.items[0].rank;
}

static bool find_parent(struct linking *linking, const struct member_path *path,
                        struct found_word *found, struct coroutine *out)
{
    struct links *links = linking->links;
    if (path->is_guessed && path->passes_promise &&
        (!frame_at(links, found->object - CXX_HEADER_SIZE, out) ||
         out->address == linking->child->address))
        return false;
    if (links_resolve(links, found->pointer, path->end, out))
        return true;
    if (!may_point_inside(linking, path, found->pointer) ||
        !frame_around(linking, found->pointer, out))
        return false;
    found->place = found->pointer;
    return true;
}

static void consider(struct linking *linking, const struct member_path *path,
                     struct found_word *found)
{
    struct coroutine parent;
    if (found->pointer == linking->links->idle_handle)
        return;
    bool is_found = find_parent(linking, path, found, &parent);
    if (!is_found || parent.state == COROUTINE_FINISHED) {
        if (is_relied_on(linking, path))
            linking->fault = is_found ? "its continuation has finished"
                                      : explain_miss(linking, path, found->pointer);
        return;
    }
    struct link link = {linking->child, &parent, path, *found};
    enum link_verdict verdict = link_judge(linking->links, &link);
    struct address_vector *out = linking->out;
    if (verdict > linking->verdict)
        out->count = linking->first;
    if (verdict == LINK_REJECTED || verdict < linking->verdict)
        return;
    linking->verdict = verdict;
    if (link.is_presumed)
        linking->child->flags |= COROUTINE_LINK_PRESUMED;
    for (size_t i = linking->first; i < min_u64(out->count, linking->first + TWIN_SEARCH_LIMIT);
         i++)
        if (out->items[i] == parent.address)
            return;
    vector_push(out, parent.address);
}

static void follow(struct linking *linking, const struct member_path *path)
{
    struct links *links = linking->links;
    uint64_t child = linking->child->address;
    uint64_t shared = path->is_many && path->hops > 0 && !path->is_in_latch
                          ? path_first_hop(path, links->context->target->reader, child)
                          : 0;
    if (shared && map_find(&links->strangers, shared))
        return;
    SCOPED(vector_deinit) struct found_word_vector words = {0};
    links_follow(links, path, child, &words);
    vector_each (found, &words) {
        // A coroutine does not wait in its own list, so this is a scheduler's.
        if (shared && found->pointer == child) {
            map_add(&links->strangers, shared);
            return;
        }
    }
    vector_each (found, &words)
        consider(linking, path, found);
}

static void follow_all(struct linking *linking, struct path_list paths, size_t first)
{
    for (size_t i = first; i < paths.count; i++) {
        const struct member_path *path = &paths.items[i];
        if (linking->verdict != LINK_CERTAIN || path_may_add_awaiters(path))
            follow(linking, path);
    }
}

// With no debug info. A promise comes before all else in a frame, so of two frames that point to
// each other, the child does so sooner.
static void guess_without_types(struct linking *linking)
{
    const struct coroutine *child = linking->child;
    uint64_t end =
        min_u64(CXX_HEADER_SIZE + UNTYPED_PROMISE_BYTES, child->point->type->size ?: UINT64_MAX);
    for (uint64_t offset = CXX_HEADER_SIZE, word; offset < end; offset += WORD_SIZE) {
        struct coroutine parent;
        if (!target_read_word(linking->links->context->target, child->address + offset, &word) ||
            designates(word, child) || !links_resolve(linking->links, word, TO_ANYTHING, &parent) ||
            parent.state == COROUTINE_FINISHED || parent.state == COROUTINE_UNSTARTED)
            continue;
        struct range whole = {CXX_HEADER_SIZE, parent.point->type->size};
        if (frame_find_pointer(linking->links, &parent, whole, child) > offset) {
            vector_push(linking->out, parent.address);
            linking->verdict = LINK_INFERRED;
            return;
        }
    }
}

const char *links_awaiters(struct links *links, struct coroutine *coroutine,
                           struct address_vector *out)
{
    // Whoever awaited a finished coroutine has been told, and what it left behind is stale.
    if (coroutine->state == COROUTINE_FINISHED)
        return NULL;
    const struct link_plan *plan = plan_of(coroutine);
    struct linking linking = {links, coroutine, out, out->count};
    if (coroutine->memo[MEMO_CONTINUATION])
        consider(&linking, plan->paths.items,
                 &(struct found_word){coroutine->memo[MEMO_CONTINUATION]});
    follow_all(&linking, plan->paths, plan->is_first_remembered);

    if (linking.verdict == LINK_REJECTED && !linking.fault &&
        coroutine->state != COROUTINE_UNSTARTED) {
        if (plan->promise_name)
            follow_all(&linking, plan_argument_paths(links, coroutine), 0);
        else
            guess_without_types(&linking);
    }
    if (linking.verdict == LINK_INFERRED)
        coroutine->flags |= COROUTINE_LINKS_INFERRED;
    return linking.verdict == LINK_REJECTED ? linking.fault : NULL;
}
