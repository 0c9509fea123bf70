// Threads, merged where their backtraces have the same functions and lines.
#pragma once

#include "snapshot/inspection.h"

struct thread_group {
    const struct trace *trace; // of its first thread
    struct {
        VECTOR_OF(int);
    } ids;
};

// In the order of the target's threads. One that has a signal stands alone.
struct thread_groups {
    VECTOR_OF(struct thread_group);
};

// `is_kept` has an entry for each of the target's threads, or is NULL for all.
void thread_groups_init(struct thread_groups *groups, struct inspection *inspection,
                        const bool *is_kept);
void thread_groups_deinit(struct thread_groups *groups);
