// Does a coroutine that a child points to await that child now? The pointer may be left over from
// an earlier await, or name an owner or a neighbour in a queue. This decides from facts that the
// other files gather; it reads nothing itself. See docs/internals/links.md.
#pragma once

#include "base/reason.h"
#include "model/coroutine.h"

// Where the word lies that leads to the parent.
enum route {
    ROUTE_PROMISE,       // in the child's promise, or in a list that the promise starts
    ROUTE_CONTINUATIONS, // at the end of a chain of callback objects that the promise starts
    ROUTE_SHARED,        // in some other object that the promise points to
    ROUTE_LATCH,         // beside a counter that the child's last code counts down
    ROUTE_ARGUMENT,      // in the child's frame, outside its promise
};

// What the parent's current awaiter has to do with the child.
enum awaiter_tie {
    // Its bytes were read.
    TIE_HOLDS_CHILD,   // it is for the child
    TIE_REACHES_CHILD, // it points to an object that others may share, which points to the child
    TIE_CONTAINS,      // the word lies in it, or points into it
    TIE_SHARES,        // it points to the object that has the word
    TIE_FOR_ANOTHER,   // it is for another live coroutine
    TIE_NONE,
    // The optimiser left nothing of it, or it has given its pointer away; only its type is known.
    TIE_TYPE_NAMES_CHILD, // it is made for coroutines of the child's kind
    TIE_TYPE_MAY_FIT,
    TIE_TYPE_UNFIT,
    TIE_UNKNOWN, // not even that
};

// What the child's code does with the word when the child finishes.
enum finish {
    FINISH_NOT_READ, // the code has not been read yet
    FINISH_RESUMES,  // it gets the parent's handle from there
    FINISH_UNCLEAR,  // it reads a pointer on the route, or could not all be followed
    FINISH_IDLE,     // it resumes nothing at all, so that is left to some scheduler
    FINISH_IGNORES,  // it resumes something else, and never reads the word
};

struct link_facts {
    enum route route;
    enum awaiter_tie tie;
    enum finish finish;
    enum coroutine_state parent_state;

    bool is_ruled;      // a rule leads to the word, or to the first of the continuations
    bool is_only_word;  // no other member of the promise is made to point to a coroutine
    bool is_handle;     // the word is a handle to any kind of coroutine
    bool points_inside; // it points into the parent's frame, but not to its start or its promise
    bool is_public;  // its object is a global, or a list, or is known to the parent's promise too
    bool is_private; // its object lies in the parent's frame, or a smart pointer owns it

    bool is_same; // the parent is the child itself
    bool child_has_yielded, parent_has_yielded;
    bool child_frees_itself;
    bool child_awaits_parent;
    bool wait_side_by_side; // both have the same kind of awaiter, for the same object

    // Only if `finish` has been read.
    bool counts_down;        // the child's last code counts down a number beside the word
    bool parent_stored_it;   // the parent's await_suspend stores its own address in such a word
    bool parent_stored_here; // and the frame still shows that it was this very word
};

// Of several candidates, only those with the greatest strength stand.
enum link_strength {
    LINK_DROPPED,
    LINK_NEEDS_CODE, // no verdict yet: read the code, and ask again
    LINK_INFERRED,
    LINK_CERTAIN,
    LINK_MUTUAL, // certain, and no other kind of candidate need be looked for
};

struct link_verdict {
    enum link_strength strength;
    const struct reason *reason; // NULL with LINK_NEEDS_CODE
};

struct link_verdict link_judge(const struct link_facts *facts);

// A link that stands, as certain as its reason is.
struct link_verdict link_stands(const struct reason *reason);

static inline bool tie_is_by_type(enum awaiter_tie tie)
{
    return tie >= TIE_TYPE_NAMES_CHILD;
}
