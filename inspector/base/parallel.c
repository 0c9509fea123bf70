#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct team {
    size_t count;
    void (*job)(void *context, size_t index, size_t worker);
    void *context;
    atomic_size_t next_index, next_worker;
};

// How many threads parallel_for() may use: one for each processor allowed, up to the limit.
static size_t parallel_worker_count(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
        return WORKER_LIMIT; // more processors than the set can hold
    return min_u64((size_t)CPU_COUNT(&allowed), WORKER_LIMIT);
}

static void *work(void *argument)
{
    struct team *team = argument;
    size_t worker = team->next_worker++;
    for (size_t index; (index = team->next_index++) < team->count;)
        team->job(team->context, index, worker);
    return NULL;
}

void parallel_for(size_t count, void (*job)(void *context, size_t index, size_t worker),
                  void *context)
{
    struct team team = {.count = count, .job = job, .context = context};
    pthread_t threads[WORKER_LIMIT];
    size_t wanted = min_u64(parallel_worker_count(), count), started = 0;
    while (started + 1 < wanted && pthread_create(&threads[started], NULL, work, &team) == 0)
        started++;
    work(&team);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}
