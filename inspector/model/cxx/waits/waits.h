// What does a suspended C++ coroutine wait for?
#pragma once

#include "base/map.h"
#include "model/model.h"

struct waits {
    const struct model_context *context;
    struct links *links;
    struct arena arena;
    struct map suspects;     // by point: see outside_awaiter.c
    struct map known_points; // one more than whether any library knows what a point waits for

    // These describe one pause of the target.
    struct map waiting_lists; // by object and type: a large set of the handles that it holds
    bool has_chains;
    struct map chains; // by frame: the awaited_set of the pending operations that lead up to it
};

// The context and the links must outlive it.
struct waits *waits_create(const struct model_context *context, struct links *links);
void waits_destroy(struct waits *waits);
void waits_forget(struct waits *waits);

// The model's function `wait`.
bool waits_find(struct waits *waits, const struct coroutine *coroutine, bool describe,
                struct arena *arena, struct wait *out);
