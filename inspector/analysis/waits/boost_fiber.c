#include "analysis/waits/boost_fiber.h"

// A queue is a ring through its first word, and its second names the last node. A spinlock comes
// just before it and, in a mutex, the holder just after. A node lies on its waiter's stack.
enum {
    QUEUE_LAST = WORD_SIZE,
    QUEUE_HOLDER = 2 * WORD_SIZE,
    SPINLOCK_SIZE = WORD_SIZE,
    NODE_RECORD = -2 * WORD_SIZE,
    QUEUE_LIMIT = 1 << 22,
    SEARCHED_STACK = 1 * KIB,
};

static enum wait_kind kind_of_call(const char *function)
{
    if (!function || !starts_with(function, "boost::fibers::"))
        return WAIT_UNKNOWN;
    return ends_with(function, "mutex::lock")     ? WAIT_MUTEX
           : ends_with(function, "context::join") ? WAIT_JOIN
                                                  : WAIT_UNKNOWN;
}

void fiber_queues_deinit(struct fiber_queues *queues)
{
    map_deinit(&queues->queue_of_node);
}

const struct trace_frame *fiber_waiting_frame(const struct trace *trace)
{
    for (size_t i = 0; i < trace->frame_count; i++)
        if (trace->frames[i].native && kind_of_call(trace->frames[i].function) != WAIT_UNKNOWN)
            return &trace->frames[i];
    return NULL;
}

static uint64_t word_at(struct target *target, uint64_t address)
{
    uint64_t word;
    return target_read_word(target, address, &word) ? word : 0;
}

// Notes each node of what may be a queue, the first time that it is met.
static void read_queue(struct fiber_queues *queues, uint64_t queue)
{
    struct target *target = queues->target;
    uint64_t last = word_at(target, queue + QUEUE_LAST);
    if (!last || word_at(target, last) != queue || !map_add(&queues->queue_of_node, queue))
        return;
    uint64_t node = word_at(target, queue);
    for (size_t count = 0; node && node != queue && count < QUEUE_LIMIT; count++) {
        if (!map_add(&queues->queue_of_node, node))
            return;
        map_find(&queues->queue_of_node, node)->number = queue;
        node = word_at(target, node);
    }
}

bool fiber_wait_read(struct fiber_queues *queues, const struct trace *trace, struct fiber_wait *out)
{
    const struct trace_frame *frame = fiber_waiting_frame(trace);
    if (!frame)
        return false;
    const struct trace_frame *innermost = frame;
    while (innermost > trace->frames && innermost->link == TRACE_CALLED_BY && innermost[-1].native)
        innermost--;
    uint64_t start = registers_sp(&innermost->native->activation->registers);
    struct range stack = {start, min_u64(frame->native->activation->cfa, start + SEARCHED_STACK)};
    // The call has a guard on the spinlock.
    for (uint64_t at = stack.start; at < stack.end; at += WORD_SIZE) {
        uint64_t spinlock = word_at(queues->target, at);
        if (spinlock && !range_holds(stack, spinlock))
            read_queue(queues, spinlock + SPINLOCK_SIZE);
    }
    for (uint64_t node = stack.start; node < stack.end; node += WORD_SIZE) {
        const struct map_entry *entry = map_find(&queues->queue_of_node, node);
        if (!entry || !entry->number)
            continue;
        uint64_t queue = entry->number;
        *out = (struct fiber_wait){kind_of_call(frame->function), queue - SPINLOCK_SIZE,
                                   word_at(queues->target, node + NODE_RECORD), queue};
        if (out->kind == WAIT_MUTEX)
            out->blocker_record = word_at(queues->target, queue + QUEUE_HOLDER);
        return true;
    }
    return false;
}
