// What can be known of links from types alone? It is worked out once for each type, so that linking
// a frame takes a few comparisons. This also holds the state that the link files share.
#pragma once

#include "model/cxx/cxx.h"
#include "model/cxx/links/rules_apply.h"
#include "model/cxx/links/waited_object.h"

struct links {
    const struct model_context *context;
    struct arena arena;
    struct map pointers;       // by type: its path_list; see plan_pointers()
    struct map true_types;     // by the address of a vtable
    struct map stop_texts;     // by the type or function that a chain stops at
    struct map presumed_pairs; // of points, whose link was certain on the strength of types alone

    // These describe one pause of the target.
    uint64_t idle_handle;     // the last that was seen to be no coroutine's: the no-op one
    struct map reaches;       // by frame: all that its awaiter leads to, if that is much
    struct map barren;        // by object and plan: large objects that gave no link
    struct map many_awaiters; // by frame: the set of those that await it, if they are many
    bool has_siblings;
    struct map siblings;     // by frame: see siblings.h
    struct held_index *held; // NULL until it is needed
};

enum {
    MEMO_CONTINUATION, // the first of the plan's likely words that points elsewhere
    MEMO_AWAITED,      // what the current awaiter points to
};

enum {
    LONG_LIST = 16,                  // from here on, what was read is kept for the pause
    SEARCHED_BYTES_LIMIT = 16 * KIB, // of a frame, for a pointer whose place is not known
    CHILD_PATH_LIMIT = 3,
};

// MEMO_AWAITED is an object, such as a mutex, and not a coroutine.
#define AWAITS_OBJECT (CXX_BEING_DESTROYED << 1)

// Its paths start from the awaiter.
struct awaiter_plan {
    const struct member_path *children[CHILD_PATH_LIMIT]; // to the coroutine that it is for
    struct waited_object object;                          // what it points to otherwise

    // Filled in by plan_search_awaiter().
    bool is_searched;
    struct path_list paths;
    uint64_t name; // its type's hash
    // Filled in by code_evidence.c.
    const struct footprint *suspending;
    // Filled in by the reader of waits, if the types leave a choice of objects.
    bool has_sought_keeper;
    const struct member_path *keeper;
};

struct link_plan {
    struct path_list paths; // from the frame; the likeliest first
    size_t likely_count;    // the first paths, which stay in the frame and give one word each
    size_t handle_count;    // of the paths that are made to point to a coroutine
    size_t number_count;
    bool is_ruled;        // rules give its paths
    bool has_own_handle;  // so it seldom keeps another continuation far away
    bool has_one_awaiter; // no path can add to the coroutine that a likely word gives
    bool is_generator;
    struct range promise; // in the frame
    uint64_t promise_name;
    struct awaiter_plan *awaiters; // by ordinal

    // Filled in by plan_read_arguments().
    bool has_read_arguments, has_object_arguments;
    struct path_list handler_paths;
    // Filled in by code_evidence.c.
    const struct finishing *finishing;
};

static inline const struct link_plan *plan_of(const struct coroutine *coroutine)
{
    return cxx_type_of(coroutine->point->type)->plan;
}

// NULL at a final or unknown point.
static inline struct awaiter_plan *awaiter_plan_in(const struct link_plan *plan,
                                                   const struct coroutine *coroutine)
{
    const struct cxx_type *type = cxx_type_of(coroutine->point->type);
    const struct cxx_point *point = cxx_point_of(coroutine);
    bool has_ordinal = point != &type->final_point && point != &type->unknown_point;
    return has_ordinal ? &plan->awaiters[point - type->points] : NULL;
}

// Whether a pointer is to a coroutine's frame or into its promise.
static inline bool designates(uint64_t pointer, const struct coroutine *coroutine)
{
    return pointer == coroutine->address ||
           range_holds(plan_of(coroutine)->promise, pointer - coroutine->address);
}

static inline bool lies_in_frame(uint64_t address, const struct coroutine *coroutine)
{
    return address - coroutine->address < coroutine->point->type->size;
}

// A word of this kind is there to hold any coroutine that waits, and seldom holds anything else.
static inline bool path_is_untyped_handle(const struct member_path *path)
{
    return path->end == TO_FRAME && !path->promise_name;
}

// The paths from one type's frames to those that await them. It lasts as long as the links.
// The type's promise and its points' awaiters must be known.
const struct link_plan *links_prepare(struct links *links, const struct cxx_type *type);

// Fills in the memo of a frame that was just decoded. For any thread.
void links_remember(const struct link_plan *plan, struct reader *reader,
                    struct coroutine *coroutine);

// The first pointer in the current awaiter that may be to the coroutine that it is for, or 0.
uint64_t plan_awaited_pointer(const struct coroutine *coroutine, struct reader *reader);

// Its consumer has been resumed, and may have moved on or gone.
bool rests_at_yield(const struct coroutine *coroutine);

// These three are worked out when first asked for.
// Every pointer in an object of a type, and in its containers.
struct path_list plan_pointers(struct links *links, const struct type *type);
// The type of the coroutine's current awaiter must be known.
const struct awaiter_plan *plan_search_awaiter(struct links *links,
                                               const struct coroutine *coroutine);
const struct link_plan *plan_read_arguments(struct links *links, const struct coroutine *coroutine);

struct rule_site rule_site_at(struct links *links, uint64_t pc, struct path_vector *out);
