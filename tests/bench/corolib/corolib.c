#include "measure.h"

#include <corolib.h>

static long allocations;

static CORO_DECLARE(long, add_up, (long count), { long i; });

CORO_BEGIN(add_up, await_turn)
{
    for (; self->i < self->count; self->i++)
        CORO_PAUSE(await_turn);
    CORO_RETURN(self->i * (self->i - 1) / 2);
}
CORO_END;

static CORO_GENERATOR(long, numbers, (long count), { long i; });

CORO_BEGIN(numbers, yield_number)
{
    for (; self->i < self->count; self->i++)
        CORO_YIELD(yield_number, self->i);
}
CORO_END;

static CORO_DECLARE(long, echo, (long value));

CORO_BEGIN(echo, await_turn)
{
    CORO_PAUSE(await_turn);
    CORO_RETURN(self->value);
}
CORO_END;

static void drive(coro_header *frame)
{
    OPAQUE(frame);
    while (coro_resume(frame) == CORO_SUSPENDED)
        continue;
    coro_destroy(frame);
}

#define DEFINE_PARENT(name, placement)                                                             \
    static CORO_DECLARE(long, name, (long count), {                                                \
        long i, sum;                                                                               \
        placement(echo);                                                                           \
    });                                                                                            \
    CORO_BEGIN(name, await_echo)                                                                   \
    {                                                                                              \
        for (; self->i < self->count; self->i++) {                                                 \
            CORO_AWAIT(await_echo, echo, self->i);                                                 \
            self->sum += self->echo.result;                                                        \
        }                                                                                          \
        CORO_RETURN(self->sum);                                                                    \
    }                                                                                              \
    CORO_END

DEFINE_PARENT(embedding, CORO_EMBED);
DEFINE_PARENT(allocating, CORO_ALLOCATE);

#define DEFINE_CASE(name)                                                                          \
    static long run_##name(long count)                                                             \
    {                                                                                              \
        struct name##_frame frame;                                                                 \
        CORO_INIT(&frame, name, count);                                                            \
        drive(&frame.header);                                                                      \
        return frame.result;                                                                       \
    }

DEFINE_CASE(add_up)
DEFINE_CASE(embedding)
DEFINE_CASE(allocating)

static long run_numbers(long count)
{
    struct numbers_frame frame, *generator = &frame;
    CORO_INIT(generator, numbers, count);
    OPAQUE(generator);
    long sum = 0;
    while (CORO_NEXT(generator) == CORO_SUSPENDED)
        sum += generator->value;
    coro_destroy(&generator->header);
    return sum;
}

static long run_in_task(long count)
{
    coro_scheduler scheduler;
    coro_scheduler_init(&scheduler);
    CORO_TASK(embedding) task;
    CORO_START(&scheduler.scope, &task, "bench", embedding, count);
    coro_run(&scheduler);
    coro_scheduler_deinit(&scheduler);
    return task.frame.result;
}

static void *count_allocation(size_t size, size_t alignment, void *context)
{
    (void)alignment, (void)context;
    allocations++;
    return malloc(size);
}

static void release(void *block, size_t size, void *context)
{
    (void)size, (void)context;
    free(block);
}

int main(void)
{
    measure("resume", run_add_up);
    measure("yield", run_numbers);
    measure("await", run_allocating);
    measure("await-unallocated", run_embedding);
    measure("await-queued", run_in_task);
    coro_set_allocator(&(coro_allocator){count_allocation, release, NULL});
    run_embedding(OPERATIONS);
    printf("allocations %ld\nheader %zu\n", allocations, sizeof(coro_header));
    return 0;
}
