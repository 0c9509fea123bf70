// Which of the libraries' types are waited on, or hold a lock? This is the one list of them.
#pragma once

#include "model/rust/rust.h"

enum resource_kind {
    RESOURCE_TIMER,
    RESOURCE_ACQUIRE, // a place in the queue of tokio's semaphore, on which its locks are built
    RESOURCE_EVENT,
    RESOURCE_CHANNEL,
    RESOURCE_DESCRIPTOR,
    RESOURCE_READINESS, // of a descriptor that it does not name
    RESOURCE_TASK,
    RESOURCE_TASK_SET,
    RESOURCE_NOTHING, // it is never ready
    RESOURCE_GUARD,
};

// The paths are those of field_of(), and may be NULL.
struct resource {
    const char *type;
    enum resource_kind kind;
    const char *words;
    const char *subject; // the deadline, descriptor, header, or object that is shared with others
    // If it may be held and not waited on: the wakers, of which a waiter has set one.
    const char *wakers[2];
};

// NULL if the type is none, or is not what the walk looks for.
const struct resource *resource_of(const struct type *type, enum quarry quarry);
