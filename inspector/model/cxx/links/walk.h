// Which coroutines do a promise's pointers lead to? They may lead there directly, or through
// objects that are no coroutines: a latch, a list of waiters, a chain of callbacks.
#pragma once

#include "model/cxx/links/candidate.h"

// An object that the walk has come to.
struct visit {
    struct object object; // it may have no type
    uint32_t from;        // the visit that led here, or NO_VISIT for the promise
    struct found_word word, first;
    uint64_t interface; // the hash of the type that the promise's own pointer is declared with
    unsigned hops;      // since the promise, or the last callback
    bool is_callback;   // it is a step in the chain that the promise starts
    bool has_next;      // it has a pointer to the next such step
    bool is_argument;   // it lies in the child's own frame
    bool is_hand_made;  // a handle points to it
    bool is_node;       // of a list
    bool is_ruled, is_in_list, is_owned; // as in a candidate
};

#define NO_VISIT UINT32_MAX

// Start from {links, child, offer}.
struct walk {
    struct links *links;
    const struct coroutine *child;
    // Judges a candidate, and returns the greatest strength so far.
    enum link_strength (*offer)(struct walk *walk, const struct candidate *candidate);

    enum link_strength strength;
    const char *fault; // why the continuation leads to no coroutine; it lasts as long as the links
    struct {
        VECTOR_OF(struct visit);
    } visits;
    uint32_t best_visit; // that gave the strongest candidate, or NO_VISIT
    struct map seen;
    size_t words_read;
};

// Offers all that the paths lead to. They start from the frame.
void walk_paths(struct walk *walk, struct path_list paths);
void walk_deinit(struct walk *walk);
