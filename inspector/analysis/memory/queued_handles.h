// Which coroutine handles does the program keep in its run queues and lists of waiters? Only types
// can tell an entry from a slot that was popped, so this follows them from the globals, the
// threads' variables and the frames'.
#pragma once

#include "snapshot/inspection.h"

struct queued_handle {
    uint64_t handle;
    const char *queue;  // "scheduler.ready"; untrusted, and valid during the visit
    bool is_in_array;   // whose entries may stay as they are while it is worked through
    bool has_companion; // a flag or the like is kept with it, and may say to skip it
};

// Visits only those that are of no live frame. The work is bounded, and false says that it was cut.
bool visit_dead_queued_handles(struct inspection *inspection,
                               void (*visit)(void *context, const struct queued_handle *),
                               void *context);
