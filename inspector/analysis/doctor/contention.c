// Is a thread stalled on a lock, or only taking its turn? Busy threads wait for each other's locks
// all the time. One look cannot tell that from a stall, so a live process gets a second.
#include <stdio.h>
#include <time.h>

#include "analysis/doctor/checks.h"

enum {
    WATCH_TIME = 200 * 1000 * 1000, // nanoseconds
    SETTLE_TIME = 2 * 1000 * 1000,  // for a process that was stopped to stop again
    LONG_HOLD = 2 * 1000 * 1000,    // of the holder's processor time
    // A thread that stays blocked runs once to go back to sleep and once to stop, unless preempted.
    TURNS_WHILE_BLOCKED = 8,
    LINE_SIZE = 128,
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
    char state;
};

static void read_line(const struct target *target, const struct thread *thread, const char *name,
                      char line[LINE_SIZE])
{
    SCOPED_FREE char *path = must_format("/proc/%d/task/%d/%s", (int)target->pid, thread->id, name);
    FILE *file = fopen(path, "re");
    if (!file || !fgets(line, LINE_SIZE, file))
        line[0] = '\0';
    if (file)
        fclose(file);
}

static struct schedule read_schedule(const struct target *target, const struct thread *thread)
{
    struct schedule schedule = {0};
    char line[LINE_SIZE], *next = line;
    read_line(target, thread, "schedstat", line);
    schedule.run_nanoseconds = strtoull(next, &next, 10);
    strtoull(next, &next, 10); // the time spent waiting for a processor
    schedule.turns = strtoull(next, NULL, 10);
    read_line(target, thread, "stat", line);
    next = strrchr(line, ')');
    if (next && next[1])
        schedule.state = next[2];
    return schedule;
}

struct look {
    int owner; // 0 if unknown
    uint64_t lock;
    struct schedule schedule;
};

static struct look look_at(const struct examination *examination, const struct thread *thread)
{
    const struct thread_wait *wait = thread_wait_of(examination, thread);
    return (struct look){wait->owner ? wait->owner->id : 0, wait->object,
                         read_schedule(examination->inspection->target, thread)};
}

static bool has_stalled(const struct examination *examination, const struct thread *thread,
                        const struct look *before)
{
    struct look now = look_at(examination, thread);
    return now.owner == before->owner && now.lock == before->lock &&
           now.schedule.turns - before->schedule.turns <= TURNS_WHILE_BLOCKED;
}

// Nothing is learnt of a process that is stopped, or whose threads only wait for a processor.
static bool had_time_to_run(const struct target *target, const struct map *looks)
{
    vector_each (thread, &target->threads) {
        const struct look *before = map_get(looks, (uint64_t)thread->id);
        struct schedule now = read_schedule(target, thread);
        if (now.state == 'T' || now.state == 't' ||
            (now.state == 'R' && before && now.run_nanoseconds > 0 &&
             now.run_nanoseconds - before->schedule.run_nanoseconds < LONG_HOLD))
            return false;
    }
    return true;
}

struct error *watch_contention(struct examination *examination)
{
    struct inspection *inspection = examination->inspection;
    struct target *target = inspection->target;
    if (target->kind != TARGET_PROCESS)
        return NULL;
    bool is_contended = false;
    vector_each (thread, &target->threads)
        is_contended |= is_contention(examination, thread_wait_of(examination, thread)) &&
                        coroutine_being_run(trace_thread(inspection->tracer, thread));
    if (!is_contended)
        return NULL;
    SCOPED(map_deinit) struct map looks = {0};
    vector_each (thread, &target->threads) {
        struct look look = look_at(examination, thread);
        map_insert(&looks, (uint64_t)thread->id)->pointer =
            arena_copy(examination->arena, &look, 1, sizeof(look));
    }

    inspection_resume(inspection);
    nanosleep(&(struct timespec){0, SETTLE_TIME}, NULL);
    if (read_schedule(target, target->threads.items).state != 'T')
        nanosleep(&(struct timespec){0, WATCH_TIME}, NULL);
    examination->has_looked_twice = had_time_to_run(target, &looks);
    TRY(inspection_pause(inspection, examination->rule_files));
    free(examination->thread_waits);
    examination->thread_waits = thread_waits_read(inspection);
    vector_each (thread, &target->threads) {
        const struct look *before = map_get(&looks, (uint64_t)thread->id);
        if (!before || !has_stalled(examination, thread, before))
            map_add(&examination->moving_threads, (uint64_t)thread->id);
    }
    return NULL;
}
