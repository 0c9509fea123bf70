// Which mutex or fiber does a Boost fiber wait for, with no timeout?
#pragma once

#include "snapshot/inspection.h"

struct fiber_wait {
    enum wait_kind kind; // WAIT_MUTEX or WAIT_JOIN
    uint64_t object;
    // A fiber's record lies on its own stack. That of a thread's first fiber lies elsewhere.
    uint64_t own_record, blocker_record;
};

// The frame of the library's call that waits with no timeout, in the trace of a suspended fiber or
// of a thread whose first fiber has switched to the scheduler; else NULL.
const struct trace_frame *fiber_waiting_frame(const struct trace *trace);

// False if there is no such frame, or the fiber has been woken.
bool fiber_wait_read(struct runtimes *runtimes, const struct trace *trace, struct fiber_wait *out);
