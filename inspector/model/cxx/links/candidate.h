// A coroutine that a child points to, and how it does. It may or may not await the child.
#pragma once

#include "model/cxx/links/plan.h"
#include "model/cxx/links/verdict.h"

struct candidate {
    const struct coroutine *child, *parent;
    enum route route;
    struct found_word word;         // the one that points to the parent
    const struct member_path *path; // to that word, from its holder; NULL if no type describes it
    struct object holder;           // the object that has the word; at 0 if that is the child
    uint64_t entered_at;            // the pointer that led to the holder
    uint64_t first_place;           // of the word in the promise that the route starts with
    uint64_t first_pointer;         // what that word holds
    uint64_t first_of_list;         // if the word is one of many: what the first of them holds
    bool is_ruled;
    bool is_in_list, is_owned; // somewhere on the route is a container; a smart pointer
};

static inline bool candidate_points_inside(const struct candidate *candidate)
{
    return !designates(candidate->word.pointer, candidate->parent);
}
