#include "analysis/waits/boost_fiber.h"

#include "trace/stack_waits.h"

static enum wait_kind kind_of_call(const char *function)
{
    if (!function || !starts_with(function, "boost::fibers::"))
        return WAIT_UNKNOWN;
    return ends_with(function, "mutex::lock")     ? WAIT_MUTEX
           : ends_with(function, "context::join") ? WAIT_JOIN
                                                  : WAIT_UNKNOWN;
}

const struct trace_frame *fiber_waiting_frame(const struct trace *trace)
{
    for (size_t i = 0; i < trace->frame_count; i++)
        if (trace->frames[i].native && kind_of_call(trace->frames[i].function) != WAIT_UNKNOWN)
            return &trace->frames[i];
    return NULL;
}

bool fiber_wait_read(struct runtimes *runtimes, const struct trace *trace, struct fiber_wait *out)
{
    const struct trace_frame *frame = fiber_waiting_frame(trace);
    SCOPED(arena_deinit) struct arena arena = {0};
    struct awaited awaited;
    if (!frame || !trace_read_call(runtimes, trace, frame, &arena, &awaited) || !awaited.own_record)
        return false;
    *out = (struct fiber_wait){awaited.kind, awaited.object, awaited.own_record,
                               awaited.blocker_record};
    return true;
}
