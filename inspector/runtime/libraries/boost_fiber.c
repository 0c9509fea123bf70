// Which mutex, condition, fiber or time does a Boost fiber wait for? The library seldom has debug
// info, so this reads its wait queues by their layout, which is the same from Boost 1.76 on.
#include "runtime/libraries.h"

// A queue is a ring through its first word, and its second names the last node. A spinlock comes
// just before it and, in a mutex, the holder just after. A node lies on its waiter's stack.
enum {
    QUEUE_LAST = WORD_SIZE,
    QUEUE_HOLDER = 2 * WORD_SIZE,
    SPINLOCK_SIZE = WORD_SIZE,
    NODE_RECORD = -2 * WORD_SIZE,
    QUEUE_LIMIT = 1 << 22,
    SEARCHED_STACK = 1 * KIB,
    RECORD_WORDS = 32,          // of a fiber's record, which has its deadline in these
    EARLIEST_TIME = 1000000000, // on the steady clock: a second after the machine's start
};

static uint64_t word_at(struct target *target, uint64_t address)
{
    uint64_t word;
    return target_read_word(target, address, &word) ? word : 0;
}

// Notes each node of what may be a queue, the first time that it is met.
static void read_queue(struct target *target, struct map *queue_of_node, uint64_t queue)
{
    uint64_t last = word_at(target, queue + QUEUE_LAST);
    if (!last || word_at(target, last) != queue || !map_add(queue_of_node, queue))
        return;
    uint64_t node = word_at(target, queue);
    for (size_t count = 0; node && node != queue && count < QUEUE_LIMIT; count++) {
        if (!map_add(queue_of_node, node))
            return;
        map_find(queue_of_node, node)->number = queue;
        node = word_at(target, node);
    }
}

static bool has_word(const uint64_t *words, size_t count, uint64_t word)
{
    for (size_t i = 0; i < count; i++)
        if (words[i] == word)
            return true;
    return false;
}

// A sleeper's stack points to its record, which points to itself. The deadline is the one number
// that is in both, since the library copies it from the caller. 0 if that does not single one out.
static uint64_t find_deadline(struct target *target, struct range stack)
{
    uint64_t words[SEARCHED_STACK / WORD_SIZE], record[RECORD_WORDS], deadline = 0;
    size_t count = (stack.end - stack.start) / WORD_SIZE;
    if (count > COUNT_OF(words) || !target_read(target, stack.start, words, count * WORD_SIZE))
        return 0;
    const struct region *own = target_region_at(target, stack.start);
    for (size_t i = 0; i < count; i++) {
        if (words[i] < stack.end || target_region_at(target, words[i]) != own ||
            !target_read(target, words[i], record, sizeof(record)) ||
            !has_word(record, RECORD_WORDS, words[i]))
            continue;
        for (const uint64_t *word = record; word < record + RECORD_WORDS; word++) {
            if ((int64_t)*word < EARLIEST_TIME || target_region_at(target, *word) ||
                !has_word(words, count, *word))
                continue;
            if (deadline && deadline != *word)
                return 0;
            deadline = *word;
        }
    }
    return deadline;
}

static void read_stack(struct runtimes *runtimes, const char *function, struct range stack,
                       struct awaited *awaited)
{
    struct target *target = runtimes->values->target;
    struct map *queue_of_node = &runtimes->pause.queue_of_node;
    if (!pattern_matches("boost::*fiber*::*", function) || awaited->kind == WAIT_CHANNEL)
        return;
    stack.end = min_u64(stack.end, stack.start + SEARCHED_STACK);
    if (awaited->kind == WAIT_TIMER) {
        awaited->steady_deadline = find_deadline(target, stack);
        return;
    }
    // The call has a guard on the spinlock.
    for (uint64_t at = stack.start; at < stack.end; at += WORD_SIZE) {
        uint64_t spinlock = word_at(target, at);
        if (spinlock && !range_holds(stack, spinlock))
            read_queue(target, queue_of_node, spinlock + SPINLOCK_SIZE);
    }
    for (uint64_t node = stack.start; node < stack.end; node += WORD_SIZE) {
        const struct map_entry *entry = map_find(queue_of_node, node);
        if (!entry || !entry->number)
            continue;
        uint64_t queue = entry->number;
        awaited->object = queue - SPINLOCK_SIZE;
        awaited->own_record = word_at(target, node + NODE_RECORD);
        awaited->blocker_record = awaited->kind == WAIT_MUTEX
                                      ? word_at(target, queue + QUEUE_HOLDER)
                                  : awaited->kind == WAIT_JOIN ? queue
                                                               : 0;
        awaited->reason =
            REASON(AGREEMENT, "its stack points to that queue, and holds one of its nodes");
        return;
    }
}

const struct library_code boost_fiber_code = {.read_stack = read_stack};
