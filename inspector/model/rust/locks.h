// Who holds one of tokio's locks? It records no owner, but a guard points to the lock, and a waiter
// knows when the lock has been handed to it. For the main thread; this starts the scan.
#pragma once

#include "model/rust/walk.h"

enum lock_claim_kind {
    HOLDS_GUARD,
    WAS_HANDED_LOCK, // and will find that out when it is next polled
    IS_FIRST_IN_LINE,
    IS_IN_LINE,
};

struct lock_claim {
    enum lock_claim_kind kind;
    struct coroutine coroutine;
    bool is_inferred; // the guard may have been moved from
    const struct lock_claim *next;
};

// Those on a semaphore, but for IS_IN_LINE. They last for the pause.
const struct lock_claim *claims_on(struct rust *rust, uint64_t semaphore);

// Where a place in a semaphore's queue stands.
enum lock_claim_kind place_in_line(struct rust *rust, struct object acquire);

// Whether polling its task would get as far as this coroutine. True where that cannot be told.
bool is_being_polled(struct rust *rust, const struct coroutine *coroutine);
