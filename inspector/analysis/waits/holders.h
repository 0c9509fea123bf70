// Which coroutine holds a lock that records no owner? The one with a live guard on it: to destroy
// its frame would release the lock. The machine code tells, even where the optimiser has left no
// trace of the guard itself.
#pragma once

#include "analysis/forecast.h"

struct lock {
    struct range bytes;
    const struct type *guard_type; // what its awaiter gives to whoever takes it, or NULL
    bool is_pthread;
    bool is_touched_by_waiters; // their awaiters have a destructor
};

struct lock_vector {
    VECTOR_OF(struct lock);
};

struct holder {
    uint64_t lock;
    uint32_t frame;
    const char *guard; // the variable's name, or NULL
};

struct holder_vector {
    VECTOR_OF(struct holder);
};

// What the awaiter of a suspended coroutine shows of the object that it waits on. False if that is
// nothing like a lock. The answer is the same for all frames at one point, but for the address.
bool describe_lock(struct inspection *inspection, const struct coroutine *waiter,
                   const struct wait *wait, struct lock *out);

// Appends the suspended holders of some locks, by lock. The locks get sorted, and may repeat.
void find_lock_holders(struct forecaster *forecaster, struct lock_vector *locks,
                       struct holder_vector *out);

// The holders of one lock, in such a vector. Returns their number.
size_t holders_of(const struct holder_vector *holders, uint64_t lock, const struct holder **out);
