// The objects that suspended coroutines wait on.
#pragma once

#include "snapshot/inspection.h"

// Reads many waits, with no descriptions, in bounded memory. Arrays last until the next read.
// Start from {0}.
struct wait_reader {
    struct arena arena;
    unsigned uses;
};

bool wait_reader_read(struct wait_reader *reader, const struct coroutine *coroutine,
                      struct wait *out);
void wait_reader_deinit(struct wait_reader *reader);

// For each coroutine, one that it awaits, or NO_COROUTINE. The caller frees the array.
uint32_t *snapshot_children(const struct snapshot *snapshot);

struct awaited_object {
    uint32_t waiter_count;
    uint32_t waiter; // one of them
    uint32_t
        holder; // of a lock: the frame with the guard, or the holder's innermost; or NO_COROUTINE
    struct wait wait;
};

struct awaited_objects {
    VECTOR_OF(struct awaited_object);
};

// Appends the `limit` objects with the most waiters, and returns how many objects there are.
// Strings are put in the arena.
size_t find_awaited_objects(const struct snapshot *snapshot, size_t limit, struct arena *arena,
                            struct awaited_objects *out);

// Fills in their holders.
void find_object_holders(struct inspection *inspection, struct awaited_objects *objects);

// Appends "mutex 0x5610 <accounts+8>".
void format_wait_object(struct inspection *inspection, const char *kind, uint64_t address,
                        struct text *out);
