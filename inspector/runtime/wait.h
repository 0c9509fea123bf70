// What a suspended coroutine waits for, whatever its model.
#pragma once

#include "base/reason.h"

enum wait_kind {
    WAIT_UNKNOWN,
    WAIT_COROUTINE, // a child that it awaits
    WAIT_JOIN,      // for all of `blockers` to finish
    WAIT_FIRST,     // for any one of `blockers`
    WAIT_MUTEX,     // held by the one of `blockers`
    WAIT_SEMAPHORE,
    WAIT_EVENT,
    WAIT_CHANNEL,
    WAIT_DESCRIPTOR,
    WAIT_TIMER,
    WAIT_READY, // only for its turn to run
};

struct wait {
    enum wait_kind kind;
    uint64_t object;          // the address of what it waits on, or 0
    const char *description;  // "mutex 0x5610 <accounts>, held by task \"refund\""; may be NULL
    const uint64_t *blockers; // coroutines, each the outermost of its chain
    size_t blocker_count;
    bool is_abandoned;  // its holder has ended, so nothing will release it
    bool needs_pointer; // only code with a pointer into `object` can end it
    bool has_timeout;   // the wait ends by itself, so it is no deadlock
    bool may_end_alone; // something other than its children and `blockers` can end it
    bool has_no_waker;  // the runtime's records show that nothing can wake its task
    // A coroutine that holds the lock or is first in line for it, but is no longer polled; or 0.
    uint64_t unpolled;
    uint64_t deadline;           // in any unit, only to tell one wait from the next; or 0
    const struct reason *reason; // why it is thought so; may be NULL
};

// As JSON and the rules write it.
const char *wait_kind_name(enum wait_kind kind);
