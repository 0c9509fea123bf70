// Busy threads wait for each other's locks all the time. One look cannot tell that from a stall, so
// a live process gets a second.
#include <stdio.h>
#include <time.h>

#include "analysis/checks.h"

enum {
    WATCH_NANOSECONDS = 200 * 1000 * 1000,
    // A thread that stays blocked goes back to sleep once, and is stopped once.
    SWITCHES_WHILE_BLOCKED = 3,
};

bool is_contention(const struct examination *examination, const struct thread_wait *wait)
{
    if (wait->kind != THREAD_LOCKS || wait->ended_owner)
        return false;
    const struct thread_wait *owners =
        wait->owner ? thread_wait_of(examination, wait->owner) : NULL;
    return !owners || owners->kind == THREAD_BUSY || owners->kind == THREAD_LOCKS;
}

// How often a thread has gone to sleep; 0 if unknown.
static uint64_t count_sleeps(const struct target *target, int thread)
{
    static const char key[] = "voluntary_ctxt_switches:";
    SCOPED_FREE char *path = must_format("/proc/%d/task/%d/status", (int)target->pid, thread);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    uint64_t count = 0;
    for (char line[256]; fgets(line, sizeof(line), file);)
        if (starts_with(line, key))
            count = strtoull(line + strlen(key), NULL, 10);
    fclose(file);
    return count;
}

struct error *watch_contention(struct examination *examination)
{
    struct inspection *inspection = examination->inspection;
    struct target *target = inspection->target;
    if (target->kind != TARGET_PROCESS)
        return NULL;
    SCOPED(map_deinit) struct map sleeps_by_thread = {0};
    vector_each (thread, &target->threads)
        if (is_contention(examination, thread_wait_of(examination, thread)) &&
            coroutine_being_run(trace_thread(inspection->tracer, thread)))
            map_insert(&sleeps_by_thread, (uint64_t)thread->id)->number =
                count_sleeps(target, thread->id);
    if (sleeps_by_thread.count == 0)
        return NULL;

    inspection_resume(inspection);
    nanosleep(&(struct timespec){0, WATCH_NANOSECONDS}, NULL);
    TRY(inspection_pause(inspection, examination->rule_files));
    free(examination->thread_waits);
    examination->thread_waits = thread_waits_read(inspection);
    vector_each (thread, &target->threads) {
        const struct map_entry *before = map_find(&sleeps_by_thread, (uint64_t)thread->id);
        if (!before || count_sleeps(target, thread->id) - before->number > SWITCHES_WHILE_BLOCKED)
            map_add(&examination->moving_threads, (uint64_t)thread->id);
    }
    return NULL;
}
