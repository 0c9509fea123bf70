#include "analysis/threads/locking_threads.h"

#include "analysis/threads/stacks.h"
#include "code/held_locks.h"

enum {
    FRAME_LIMIT = 64, // of each thread
};

// A thread that waits on a condition variable has let go of a mutex meanwhile.
static bool awaits_condition(const struct trace *trace)
{
    for (size_t i = 0; i < min_u64(trace->frame_count, FRAME_LIMIT); i++)
        if (trace->frames[i].function && strstr(trace->frames[i].function, "pthread_cond_"))
            return true;
    return false;
}

void find_locking_threads(struct inspection *inspection, struct map *out)
{
    SCOPED(map_deinit) struct map lockless = {0}; // functions
    SCOPED(vector_deinit) struct address_vector locks = {0};
    vector_each (thread, &inspection->target->threads) {
        const struct trace *trace = trace_thread(inspection->tracer, thread);
        size_t count = awaits_condition(trace) ? 0 : min_u64(trace->frame_count, FRAME_LIMIT);
        const struct activation *last = NULL;
        locks.count = 0;
        for (size_t i = 0; i < count; i++) {
            const struct native_frame *native = trace->frames[i].native;
            if (!native || !native->symbol || native->activation == last ||
                is_in_runtime(inspection, &trace->frames[i]) ||
                map_find(&lockless, native->symbol->address))
                continue;
            last = native->activation;
            if (!find_held_locks(debuginfo_code(inspection->debuginfo), native->symbol, last->pc,
                                 &last->registers, &locks))
                map_add(&lockless, native->symbol->address);
        }
        vector_each (lock, &locks) {
            bool is_new = map_add(out, *lock);
            struct map_entry *entry = map_find(out, *lock);
            entry->pointer = is_new || entry->pointer == thread ? (void *)thread : NULL;
        }
    }
}
