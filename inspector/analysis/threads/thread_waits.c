#include "analysis/threads/thread_waits.h"

#include <linux/futex.h>

#include "analysis/threads/locking_threads.h"
#include "analysis/threads/stacks.h"

static uint64_t syscall_argument(const struct thread *thread, size_t index)
{
    return thread->registers.values[architecture.syscall_arguments[index]];
}

// Whether one of the innermost frames has a name that holds `part`.
static bool is_inside(const struct trace *trace, const char *part)
{
    size_t physical = 0;
    for (size_t i = 0; i < trace->frame_count && physical < 4; i++) {
        const struct trace_frame *frame = &trace->frames[i];
        if (!frame->native || frame->coroutine)
            break;
        if (frame->function && strstr(frame->function, part))
            return true;
        physical += !frame->native->source->is_inlined;
    }
    return false;
}

static enum thread_wait_kind read_futex(struct libc *libc, const struct trace *trace,
                                        struct thread_wait *wait)
{
    const struct thread *thread = trace->thread;
    struct futex_wait futex = {
        .address = syscall_argument(thread, 0),
        .operation = (int)syscall_argument(thread, 1),
        .expected = (uint32_t)syscall_argument(thread, 2),
        .is_in_mutex_call = is_inside(trace, "pthread_mutex_"),
        .is_in_rwlock_call = is_inside(trace, "pthread_rwlock_"),
    };
    int operation = futex.operation & FUTEX_CMD_MASK;
    bool inherits_priority = operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2;
    if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET && !inherits_priority)
        return THREAD_BUSY;
    wait->object = futex.address;
    wait->has_timeout = syscall_argument(thread, 3) != 0;
    if (same_string(wait->call, "syscall"))
        return inherits_priority ? THREAD_BUSY : THREAD_AWAITS_SIGNAL;
    struct libc_wait found = libc_read_wait(libc, &futex);
    wait->object = found.object;
    wait->owner = found.lock.owner;
    wait->ended_owner = found.lock.is_abandoned ? found.lock.owner_id : 0;
    switch (found.kind) {
    case LIBC_WAIT_MUTEX:
    case LIBC_WAIT_RWLOCK:
        wait->lock_name = found.kind == LIBC_WAIT_MUTEX ? "pthread mutex" : "pthread rwlock";
        return THREAD_LOCKS;
    case LIBC_WAIT_JOIN:
        return THREAD_JOINS;
    case LIBC_WAIT_INTERNAL:
        return THREAD_BUSY;
    default:
        return THREAD_AWAITS_SIGNAL;
    }
}

static enum thread_wait_kind classify(struct libc *libc, const struct trace *trace,
                                      struct thread_wait *wait)
{
    const struct thread *thread = trace->thread;
    switch (architecture.system_call(thread->syscall)) {
    case SYSCALL_RESTART: // a timed wait goes on under this number once it has been stopped
        if (is_inside(trace, "nanosleep"))
            return THREAD_SLEEPS;
        if (is_inside(trace, "poll"))
            return syscall_argument(thread, 1) == 0 ? THREAD_SLEEPS : THREAD_BUSY;
        return read_futex(libc, trace, wait);
    case SYSCALL_FUTEX:
        return read_futex(libc, trace, wait);
    case SYSCALL_SLEEP:
        return THREAD_SLEEPS;
    case SYSCALL_SELECT:
        return (int)syscall_argument(thread, 0) == 0 ? THREAD_SLEEPS : THREAD_BUSY;
    case SYSCALL_POLL:
        return syscall_argument(thread, 1) == 0 ? THREAD_SLEEPS : THREAD_BUSY;
    case SYSCALL_IO:
        return thread->was_asleep ? THREAD_AWAITS_IO : THREAD_BUSY;
    default:
        return THREAD_BUSY;
    }
}

static const char *library_entry(struct inspection *inspection, const struct trace *trace)
{
    const char *call = trace->frame_count > 0 ? trace->frames[0].function : NULL;
    for (size_t i = 0; i < trace->frame_count && is_in_runtime(inspection, &trace->frames[i]); i++)
        if (trace->frames[i].function)
            call = trace->frames[i].function;
    if (call && starts_with(call, "__GI_"))
        call += strlen("__GI_");
    if (call && starts_with(call, "__libc_"))
        call += strlen("__libc_");
    return call ? call + strspn(call, "_") : NULL;
}

static void add_unrecorded_owners(struct inspection *inspection, struct thread_wait *waits)
{
    SCOPED(map_deinit) struct map holders = {0};
    bool has_holders = false;
    for (size_t i = 0; i < inspection->target->threads.count; i++) {
        if (waits[i].kind != THREAD_LOCKS || waits[i].owner || waits[i].ended_owner)
            continue;
        if (!has_holders)
            find_locking_threads(inspection, &holders);
        has_holders = true;
        waits[i].owner = map_get(&holders, waits[i].object);
    }
}

struct thread_wait *thread_waits_read(struct inspection *inspection)
{
    const struct thread_vector *threads = &inspection->target->threads;
    struct thread_wait *waits = must_allocate(threads->count, sizeof(*waits));
    for (size_t i = 0; i < threads->count; i++) {
        const struct trace *trace = trace_thread(inspection->tracer, &threads->items[i]);
        waits[i].call = library_entry(inspection, trace);
        waits[i].kind = classify(inspection->libc, trace, &waits[i]);
    }
    add_unrecorded_owners(inspection, waits);
    return waits;
}
