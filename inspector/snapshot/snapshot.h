// Every live coroutine at one pause of the target, and who awaits whom. Get it from an inspection.
#pragma once

#include "model/coroutine.h"

#define NO_COROUTINE UINT32_MAX

// Coroutines are named by their index.
struct snapshot {
    struct coroutine *coroutines; // by address
    uint32_t count;
    uint32_t *parents; // for each, the first that awaits it, or NO_COROUTINE. There are no cycles.
    uint8_t *marks;    // for each, its snapshot_mark bits
    bool has_doubtful_state; // some coroutine's state is inferred
    const struct frame_table *table;
    struct rare_links *rare_links;
};

enum snapshot_mark {
    SNAPSHOT_HAS_CHILD = 1 << 0, // it awaits a coroutine that is suspended or running
    SNAPSHOT_MORE_PARENTS = 1 << 1,
    SNAPSHOT_BROKEN = 1 << 2, // its link leads nowhere, or closes a cycle
    SNAPSHOT_MORE_CHILDREN = 1 << 3,
    SNAPSHOT_PROBABLY_DEAD = 1 << 5, // once mark_probably_dead() has been called
    // These two are set only while a verb answers for --where, or leaves out the probably dead.
    SNAPSHOT_UNMATCHED = 1 << 6,
    SNAPSHOT_LEFT_OUT = 1 << 7, // no frame of its chain matches
};

uint32_t snapshot_find(const struct snapshot *snapshot, uint64_t address);

// The innermost frame that holds an address, or NO_COROUTINE.
uint32_t snapshot_find_holder(const struct snapshot *snapshot, uint64_t address);

// Appends the addresses of all that await a coroutine, even where that closes a cycle.
void snapshot_awaiters(const struct snapshot *snapshot, uint32_t index, struct address_vector *out);

// For each coroutine, the outermost of its chain. The caller frees the array.
uint32_t *snapshot_roots(const struct snapshot *snapshot);
// The same, but a chain that runs on into another task is followed only to the start of its own.
uint32_t *snapshot_task_roots(const struct snapshot *snapshot);

// Why the chain ends at a coroutine that is marked SNAPSHOT_BROKEN; else NULL.
const char *snapshot_broken_reason(const struct snapshot *snapshot, uint32_t index);

// Whether a coroutine is the innermost of a suspended chain.
static inline bool snapshot_is_leaf(const struct snapshot *snapshot, uint32_t index)
{
    return snapshot->coroutines[index].state == COROUTINE_SUSPENDED &&
           !(snapshot->marks[index] & (SNAPSHOT_HAS_CHILD | SNAPSHOT_LEFT_OUT));
}
