// Busy threads wait for each other's locks all the time. One look cannot tell that from a stall, so
// a live process gets a second.
#include <stdio.h>
#include <time.h>

#include "analysis/doctor/checks.h"

enum {
    WATCH_TIME = 200 * 1000 * 1000, // nanoseconds
    LONG_HOLD = 2 * 1000 * 1000,    // of the holder's processor time
    // A thread that stays blocked runs once to go back to sleep and once to stop, unless preempted.
    TURNS_WHILE_BLOCKED = 8,
};

bool is_contention(const struct examination *examination, const struct thread_wait *wait)
{
    if (wait->kind != THREAD_LOCKS || wait->ended_owner)
        return false;
    const struct thread_wait *owners =
        wait->owner ? thread_wait_of(examination, wait->owner) : NULL;
    if (!owners)
        return true;
    // It may let go at any moment, unless it waits for some other thread, however long that takes.
    return owners->has_timeout ||
           (owners->kind != THREAD_JOINS && owners->kind != THREAD_AWAITS_SIGNAL);
}

// From the scheduler's records; zeros where those cannot be read.
struct schedule {
    uint64_t run_nanoseconds, turns;
};

static struct schedule read_schedule(const struct target *target, const struct thread *thread)
{
    struct schedule schedule = {0};
    SCOPED_FREE char *path =
        must_format("/proc/%d/task/%d/schedstat", (int)target->pid, thread->id);
    FILE *file = fopen(path, "re");
    char line[128], *next = line;
    if (file && fgets(line, sizeof(line), file)) {
        schedule.run_nanoseconds = strtoull(next, &next, 10);
        strtoull(next, &next, 10); // the time spent waiting for a processor
        schedule.turns = strtoull(next, NULL, 10);
    }
    if (file)
        fclose(file);
    return schedule;
}

struct look {
    int owner; // 0 if unknown
    uint64_t lock, turns, owners_run_nanoseconds;
};

static struct look look_at(const struct examination *examination, const struct thread *thread)
{
    const struct target *target = examination->inspection->target;
    const struct thread_wait *wait = thread_wait_of(examination, thread);
    return (struct look){
        .owner = wait->owner ? wait->owner->id : 0,
        .lock = wait->object,
        .turns = read_schedule(target, thread).turns,
        .owners_run_nanoseconds =
            wait->owner ? read_schedule(target, wait->owner).run_nanoseconds : 0,
    };
}

static bool has_stalled(const struct examination *examination, const struct thread *thread,
                        const struct look *before)
{
    struct look now = look_at(examination, thread);
    const struct thread *owner = thread_wait_of(examination, thread)->owner;
    // On a crowded machine the holder may only be waiting for a processor.
    bool is_starved = owner && owner->syscall < 0 && now.owners_run_nanoseconds > 0 &&
                      now.owners_run_nanoseconds - before->owners_run_nanoseconds < LONG_HOLD;
    return now.owner == before->owner && now.lock == before->lock &&
           now.turns - before->turns <= TURNS_WHILE_BLOCKED && !is_starved;
}

struct error *watch_contention(struct examination *examination)
{
    struct inspection *inspection = examination->inspection;
    struct target *target = inspection->target;
    if (target->kind != TARGET_PROCESS)
        return NULL;
    SCOPED(map_deinit) struct map looks = {0};
    vector_each (thread, &target->threads) {
        if (!is_contention(examination, thread_wait_of(examination, thread)) ||
            !coroutine_being_run(trace_thread(inspection->tracer, thread)))
            continue;
        struct look look = look_at(examination, thread);
        map_insert(&looks, (uint64_t)thread->id)->pointer =
            arena_copy(examination->arena, &look, 1, sizeof(look));
    }
    if (looks.count == 0)
        return NULL;

    inspection_resume(inspection);
    nanosleep(&(struct timespec){0, WATCH_TIME}, NULL);
    TRY(inspection_pause(inspection, examination->rule_files));
    examination->has_looked_twice = true;
    free(examination->thread_waits);
    examination->thread_waits = thread_waits_read(inspection);
    vector_each (thread, &target->threads) {
        const struct look *before = map_get(&looks, (uint64_t)thread->id);
        if (!before || !has_stalled(examination, thread, before))
            map_add(&examination->moving_threads, (uint64_t)thread->id);
    }
    return NULL;
}
