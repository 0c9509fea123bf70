// What is worked out once for each type, so that linking a frame takes a few comparisons.
#pragma once

#include "model/cxx/cxx.h"
#include "model/cxx/links/links.h"
#include "model/cxx/links/rules_apply.h"

struct links {
    const struct model_context *context;
    struct arena arena;
    struct map presumed_pairs; // of points, whose link was certain on the strength of types alone

    // These describe one pause of the target.
    uint64_t idle_handle;      // the last that was seen to be no coroutine's, such as the no-op one
    struct map reaches;        // by frame: a large set of what its awaiter leads to
    struct map waiting_lists;  // by object and type: a large set of the handles that it holds
    struct map strangers;      // objects whose waiters wait for none of those that point to them
    size_t shared_leads;       // that were read from long lists outside the frames
    struct reactors *reactors; // NULL until it is needed
};

enum {
    MEMO_CONTINUATION, // the last word of the plan's first path, if that stays in the frame
    MEMO_AWAITED,      // what the current awaiter points to
};

enum {
    LONG_LIST = 16,
    SEARCHED_BYTES_LIMIT = 16 * KIB, // of a frame, for a pointer whose place is not known
};

// MEMO_AWAITED is an object, such as a mutex, and not a coroutine.
#define AWAITS_OBJECT (UINT32_C(1) << 24)

struct path_list {
    const struct member_path *items;
    size_t count;
};

// Its paths start from the awaiter.
struct awaiter_plan {
    const struct member_path *child; // to the coroutine that it is for, or NULL
    const struct type *object_type;  // of what it points to otherwise, or NULL
    uint64_t object_offset;          // of that pointer
    bool is_wrapper;                 // the pointer is in another awaiter, that this one refers to
    uint64_t wrapped_offset;         // of that reference
    enum wait_kind kind;             // as the names suggest
    // Filled in by plan_search_awaiter().
    bool is_searched;
    struct path_list paths;
    uint64_t name; // its type's hash
    bool is_joining;
    // Filled in by awaited_search().
    bool has_suspects;
    const struct suspect *suspects;
    size_t suspect_count;
};

struct link_plan {
    struct path_list paths; // from the frame, best first
    bool is_first_remembered;
    bool has_one_handle; // that is a handle, and no other path can add to the coroutine that it
                         // gives
    bool is_generator;
    struct range promise; // in the frame
    uint64_t promise_name;
    struct awaiter_plan *awaiters; // by rank
    bool has_argument_paths;
    struct path_list argument_paths; // see plan_argument_paths()
};

static inline const struct link_plan *plan_of(const struct coroutine *coroutine)
{
    return cxx_type_of(coroutine->point->type)->plan;
}

// A shared task may keep its first waiter apart from the others.
static inline bool path_may_add_awaiters(const struct member_path *path)
{
    return path->rank >= RANK_CONTINUATION && (path->is_many || path->rank == RANK_RULED);
}

// NULL at a final or unknown point.
static inline struct awaiter_plan *awaiter_plan_in(const struct link_plan *plan,
                                                   const struct coroutine *coroutine)
{
    const struct cxx_type *type = cxx_type_of(coroutine->point->type);
    const struct cxx_point *point = cxx_point_of(coroutine);
    bool is_ranked = point != &type->final_point && point != &type->unknown_point;
    return is_ranked ? &plan->awaiters[point - type->points] : NULL;
}

// Whether a pointer is to a coroutine's frame or into its promise.
static inline bool designates(uint64_t pointer, const struct coroutine *coroutine)
{
    return pointer == coroutine->address ||
           range_holds(plan_of(coroutine)->promise, pointer - coroutine->address);
}

// These two are worked out when first asked for.
const struct awaiter_plan *plan_search_awaiter(struct links *links,
                                               const struct coroutine *coroutine);
struct path_list plan_argument_paths(struct links *links, const struct coroutine *coroutine);

struct path_list path_list_keep(struct links *links, const struct path_vector *paths);
struct rule_site rule_site_at(struct links *links, uint64_t pc, struct path_vector *out);

// Like path_words(). Any number of frames may point to one long list, so the work on such lists
// has a limit for each pause, past which this warns and finds nothing.
void links_follow(struct links *links, const struct member_path *path, uint64_t start,
                  struct found_word_vector *out);

// The live C++ coroutine that a word, declared in this path, points to.
bool links_resolve(struct links *links, uint64_t pointer, enum pointer_kind end,
                   struct coroutine *out);
