// Where, inside an object or a few pointers from it, do objects of some wanted types lie? This is
// worked out from types alone, so that it is done once for any number of objects.
#pragma once

#include "value/object.h"

enum {
    ROUTE_HOP_LIMIT = 2,
};

struct route {
    uint64_t pointers[ROUTE_HOP_LIMIT]; // the offset of each pointer to follow, in turn
    unsigned hops;
    struct object end;    // its address is an offset from where the pointers lead
    struct object around; // likewise: the struct that it is a member of, if there is one
};

struct route_vector {
    VECTOR_OF(struct route);
};

struct route_search {
    bool (*wants)(void *context, const struct type *type); // which is then not looked into
    void *context;
    unsigned hop_limit;
};

// Appends routes, those with the fewest pointers first. The address of `start` is an offset.
// Unions are not entered, since what they hold is not known. The work is bounded.
void routes_find(const struct route_search *search, struct object start, struct route_vector *out);

// Where the route's pointers lead from an object at `base`; 0 if one is null or cannot be read.
uint64_t route_follow(struct target *target, const struct route *route, uint64_t base);
