// Which coroutine holds the future of a child that has no continuation yet? A library may wait for
// several futures by giving a continuation to one at a time, as Seastar does. The others then lie
// in the awaiter, or in the object that is that continuation, or in an array of either.
#pragma once

#include "model/cxx/links/walk.h"

// The place of a word outside the frame that points to the promise, and that the promise points
// back to; else 0. Only for a promise whose continuation can be other than a coroutine.
uint64_t held_future_of(struct links *links, const struct coroutine *child);

struct holding {
    struct range bytes; // that may hold futures
    uint64_t parent;    // 0 if nothing was found
    bool is_certain;
};

// Who waits for the future there. The first call in a pause walks from every frame, with
// `parent_of`, and so may start the scan.
struct holding held_by(const struct walk *like, uint64_t future,
                       uint64_t (*parent_of)(struct walk *walk, struct coroutine *child));

void held_forget(struct links *links);
