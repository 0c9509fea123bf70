#include "analysis/threads/thread_waits.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "analysis/threads/stacks.h"
#include "base/map.h"

// Static initialisers compile these layouts into programs, so glibc cannot change them.
struct glibc_mutex {
    uint32_t lock, count, owner, users, kind;
};

enum {
    MUTEX_KIND_BITS = 0x3f3,
    MUTEX_ROBUST = 16,
    MUTEX_SHARED = 128,
    LOCK_CONTENDED = 2,
    RWLOCK_PHASE_FUTEX = 8, // the writers' futex follows it
    RWLOCK_WRITER = 24,
    THREAD_ID_OFFSET = 0x2d0, // in struct pthread, which the thread pointer addresses
    // What the kernel leaves as the result of a call that was asleep when the thread was stopped.
    RESTART_FIRST = -516,
    RESTART_LAST = -512,
};

struct reading {
    struct inspection *inspection;
    struct map by_id;      // threads, by the id that the process itself knows them by
    struct map by_id_word; // and by the address of that id, which pthread_join() waits on
};

// Seen from outside its PID namespace, a thread has another id than the one in a mutex.
static void index_thread(struct reading *reading, const struct thread *thread)
{
    struct target *target = reading->inspection->target;
    uint32_t id = (uint32_t)thread->id;
    if (is_thread_record(target, thread->thread_pointer)) {
        uint64_t word = thread->thread_pointer + THREAD_ID_OFFSET;
        map_insert(&reading->by_id_word, word)->pointer = (void *)thread;
        target_read(target, word, &id, sizeof(id));
    }
    if (id != 0)
        map_insert(&reading->by_id, id)->pointer = (void *)thread;
}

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

static bool read_mutex(struct reading *reading, const struct trace *trace, struct thread_wait *wait)
{
    struct glibc_mutex mutex;
    if (!target_read(reading->inspection->target, wait->object, &mutex, sizeof(mutex)) ||
        mutex.lock == 0 || mutex.kind & ~(uint32_t)MUTEX_KIND_BITS)
        return false;
    const struct thread *owner = mutex.users > 0 ? map_get(&reading->by_id, mutex.owner) : NULL;
    // malloc's and stdio's own locks wait in the same way, but have no such record around them.
    if (!owner && !is_inside(trace, "pthread_mutex_"))
        return false;
    wait->lock_name = "pthread mutex";
    wait->owner = owner;
    bool knows_all_threads =
        reading->by_id_word.count == reading->inspection->target->threads.count;
    if (!owner && knows_all_threads && mutex.users > 0 &&
        !(mutex.kind & (MUTEX_ROBUST | MUTEX_SHARED)))
        wait->ended_owner = (int)mutex.owner;
    return true;
}

static void read_rwlock(struct reading *reading, struct thread_wait *wait)
{
    wait->object = align_down(wait->object, WORD_SIZE) - RWLOCK_PHASE_FUTEX;
    wait->lock_name = "pthread rwlock";
    uint32_t writer;
    if (target_read(reading->inspection->target, wait->object + RWLOCK_WRITER, &writer,
                    sizeof(writer)))
        wait->owner = map_get(&reading->by_id, writer);
}

static enum thread_wait_kind read_futex(struct reading *reading, const struct trace *trace,
                                        struct thread_wait *wait)
{
    const struct thread *thread = trace->thread;
    int operation = (int)syscall_argument(thread, 1) & FUTEX_CMD_MASK;
    bool inherits_priority = operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2;
    if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET && !inherits_priority)
        return THREAD_BUSY;
    wait->object = syscall_argument(thread, 0);
    wait->has_timeout = syscall_argument(thread, 3) != 0;
    if ((wait->owner = map_get(&reading->by_id_word, wait->object)))
        return THREAD_JOINS;
    if (is_inside(trace, "pthread_rwlock_")) {
        read_rwlock(reading, wait);
        return THREAD_LOCKS;
    }
    uint32_t expected = (uint32_t)syscall_argument(thread, 2);
    bool is_by_hand = same_string(wait->call, "syscall");
    bool may_be_lock = inherits_priority || expected == LOCK_CONTENDED || expected & FUTEX_WAITERS;
    if (may_be_lock && !is_by_hand && read_mutex(reading, trace, wait))
        return THREAD_LOCKS;
    // What is left of the lock-like waits are the C library's own, which are brief.
    bool is_internal = operation == FUTEX_WAIT && expected == LOCK_CONTENDED && !is_by_hand;
    return is_internal || inherits_priority ? THREAD_BUSY : THREAD_AWAITS_SIGNAL;
}

static bool was_asleep(const struct thread *thread)
{
    // The result is in DWARF's register 0.
    int64_t result = (int64_t)thread->registers.values[0];
    return result >= RESTART_FIRST && result <= RESTART_LAST;
}

static enum thread_wait_kind classify(struct reading *reading, const struct trace *trace,
                                      struct thread_wait *wait)
{
    const struct thread *thread = trace->thread;
    switch (thread->syscall) {
    case SYS_restart_syscall: // a timed wait goes on under this number once it has been stopped
        if (is_inside(trace, "nanosleep"))
            return THREAD_SLEEPS;
        if (is_inside(trace, "poll"))
            return syscall_argument(thread, 1) == 0 ? THREAD_SLEEPS : THREAD_BUSY;
        return read_futex(reading, trace, wait);
    case SYS_futex:
        return read_futex(reading, trace, wait);
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_pause:
    case SYS_rt_sigsuspend:
        return THREAD_SLEEPS;
    case SYS_select:
    case SYS_pselect6:
        return (int)syscall_argument(thread, 0) == 0 ? THREAD_SLEEPS : THREAD_BUSY;
    case SYS_poll:
    case SYS_ppoll:
        return syscall_argument(thread, 1) == 0 ? THREAD_SLEEPS : THREAD_BUSY;
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_flock:
    case SYS_wait4:
        return was_asleep(thread) ? THREAD_AWAITS_IO : THREAD_BUSY;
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

struct thread_wait *thread_waits_read(struct inspection *inspection)
{
    const struct thread_vector *threads = &inspection->target->threads;
    struct reading reading = {.inspection = inspection};
    vector_each (thread, threads)
        index_thread(&reading, thread);
    struct thread_wait *waits = must_allocate(threads->count, sizeof(*waits));
    for (size_t i = 0; i < threads->count; i++) {
        const struct trace *trace = trace_thread(inspection->tracer, &threads->items[i]);
        waits[i].call = library_entry(inspection, trace);
        waits[i].kind = classify(&reading, trace, &waits[i]);
    }
    map_deinit(&reading.by_id);
    map_deinit(&reading.by_id_word);
    return waits;
}
