#include "runtime/wait.h"

const char *wait_kind_name(enum wait_kind kind)
{
    static const char *const names[] = {
        [WAIT_UNKNOWN] = "unknown",
        [WAIT_COROUTINE] = "coroutine",
        [WAIT_JOIN] = "join",
        [WAIT_FIRST] = "first",
        [WAIT_MUTEX] = "mutex",
        [WAIT_SEMAPHORE] = "semaphore",
        [WAIT_EVENT] = "event",
        [WAIT_CHANNEL] = "channel",
        [WAIT_DESCRIPTOR] = "descriptor",
        [WAIT_TIMER] = "timer",
        [WAIT_READY] = "ready",
    };
    return names[kind];
}
