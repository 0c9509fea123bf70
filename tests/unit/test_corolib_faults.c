// One scenario that uses every feature, with each task cancelled or destroyed after each round,
// and with each allocation failing. Nothing may leak, stay locked or wait for ever.
#include "corolib_sweep.h"

enum {
    PERMITS = 1,
    ITEMS = 3,
};

static struct world {
    coro_scheduler scheduler;
    coro_mutex mutex;
    coro_semaphore semaphore;
    coro_event go;
    coro_channel channel;
    int buffer[1];
    coro_waker *alarm;
    long total;
} world;

static bool withdraw_alarm(coro_waker *waker)
{
    (void)waker;
    world.alarm = NULL;
    return true;
}

static CORO_DECLARE(int, under_lock, (int value), {
    bool has_permit;
    char *scratch;
});

CORO_BEGIN(under_lock, await_permit, await_lock, await_turn)
{
    CORO_CHECK((self->scratch = coro_allocate(10, 1)) ? 0 : -ENOMEM);
    if (self->value % 2) {
        CORO_WAIT(await_permit, coro_semaphore_acquire(&world.semaphore));
        self->has_permit = true;
    }
    CORO_WAIT(await_lock, coro_lock(&world.mutex));
    CORO_PAUSE(await_turn);
    CORO_RETURN(self->value);
}
CORO_FINALLY
{
    coro_unlock_if_held(&world.mutex);
    if (self->has_permit)
        coro_semaphore_release(&world.semaphore);
    if (self->scratch)
        coro_release(self->scratch, 10);
}
CORO_END;

static CORO_DECLARE(int, by_tail, (int value));

CORO_BEGIN(by_tail)
{
    CORO_TAIL_AWAIT(under_lock, self->value);
}
CORO_END;

static CORO_GENERATOR(int, items, (int left), {
    CORO_EMBED(by_tail);
    CORO_ALLOCATE(items);
});

CORO_BEGIN(items, await_value, yield_value, await_rest)
{
    CORO_AWAIT(await_value, by_tail, self->left);
    CORO_YIELD(yield_value, self->by_tail.result);
    if (self->left > 1)
        CORO_YIELD_FROM(await_rest, items, self->left - 1);
}
CORO_END;

static CORO_DECLARE(void, producer, (void), { struct items_frame source; });

CORO_BEGIN(producer, await_item, await_room)
{
    CORO_INIT(&self->source, items, ITEMS);
    CORO_FOR_EACH (await_item, source)
        CORO_WAIT(await_room, coro_send(&world.channel, &self->source.value));
}
CORO_FINALLY
{
    coro_destroy(&self->source.header);
    coro_channel_close(&world.channel);
}
CORO_END;

static CORO_DECLARE(void, consumer, (void), { int i, item; });

CORO_BEGIN(consumer, await_go, await_item)
{
    CORO_WAIT(await_go, coro_event_wait(&world.go));
    for (; self->i < ITEMS; self->i++) {
        CORO_WAIT(await_item, coro_receive(&world.channel, &self->item));
        world.total += self->item;
    }
}
CORO_FINALLY
{
    coro_channel_close(&world.channel);
}
CORO_END;

static CORO_DECLARE(void, sleeper, (void), { coro_waker waker; });

CORO_BEGIN(sleeper, await_alarm)
{
    self->waker.withdraw = withdraw_alarm;
    world.alarm = &self->waker;
    CORO_WAIT(await_alarm, coro_woken(&self->waker));
}
CORO_FINALLY
{
    coro_event_set(&world.go);
}
CORO_END;

static CORO_DECLARE(void, race, (void), {
    coro_scope scope;
    CORO_TASK(by_tail) first, second;
});

CORO_BEGIN_SCOPE(race, await_winner, await_second)
{
    CORO_START(&self->scope, &self->first, "first", by_tail, 1);
    CORO_START(&self->scope, &self->second, "second", by_tail, 3);
    CORO_WAIT(await_winner, coro_first_of(&self->scope, NULL));
    CORO_START(&self->scope, &self->second, "again", by_tail, 5);
    CORO_WAIT(await_second, coro_join(&self->second.task));
    CORO_CHECK(CORO_SPAWN(&self->scope, "late", under_lock, 2));
}
CORO_END;

static CORO_DECLARE(void, scenario, (void), {
    coro_scope scope;
    CORO_ALLOCATE(race);
});

CORO_BEGIN_SCOPE(scenario, await_race, await_all)
{
    CORO_CHECK(CORO_SPAWN(&self->scope, "producer", producer));
    CORO_CHECK(CORO_SPAWN(&self->scope, "consumer", consumer));
    CORO_CHECK(CORO_SPAWN_DAEMON(&self->scope, "sleeper", sleeper));
    CORO_AWAIT(await_race, race);
    CORO_WAIT(await_all, coro_all_of(&self->scope));
    CORO_CHECK(CORO_SPAWN(&self->scope, "last", under_lock, 2));
}
CORO_END;

// The alarm rings when all else is stuck. False if even that moves nothing.
static bool advance(void)
{
    if (!world.scheduler.ready.first) {
        if (!world.alarm)
            return false;
        coro_waker *alarm = world.alarm;
        world.alarm = NULL;
        coro_wake(alarm, NULL, 0);
    }
    coro_run_ready(&world.scheduler);
    return true;
}

static int begin(void)
{
    world = (struct world){.semaphore.permits = PERMITS, .channel = CORO_CHANNEL(world.buffer)};
    coro_scheduler_init(&world.scheduler);
    return CORO_SPAWN(&world.scheduler.scope, "scenario", scenario);
}

static int end(void)
{
    while (advance())
        continue;
    assert_true(coro_scheduler_done(&world.scheduler));
    int status = coro_run(&world.scheduler);
    coro_scheduler_deinit(&world.scheduler);
    assert_int_equal(checks.live_bytes, 0);
    assert_int_equal(world.semaphore.permits, PERMITS);
    assert_null(world.mutex.holder);
    assert_null(world.channel.waiters.first);
    return status;
}

TEST(each_allocation_can_fail)
{
    assert_int_equal(begin(), 0);
    assert_int_equal(end(), 0);
    assert_int_equal(world.total, 3 + 2 + 1);
    long allocations = checks.allocations, reported = 0;
    for (checks.failing = 1; checks.failing <= allocations; checks.failing++) {
        checks.allocations = 0;
        int error = begin(), status = end();
        reported += error == -ENOMEM || status == -ENOMEM;
    }
    // Only the loser of the race may fail unheard: its tail await, and its scratch memory.
    assert_in_range(reported, allocations - 2, allocations);
}

static void sweep(bool destroys)
{
    for (int rounds = 0, victims = 1; victims > 0; rounds++) {
        for (victims = 0;; victims++) {
            assert_int_equal(begin(), 0);
            for (int round = 0; round < rounds; round++)
                advance();
            coro_task *victim = nth_task(&world.scheduler.scope, &(int){victims});
            if (victim)
                disturb(victim, destroys);
            end();
            if (!victim)
                break;
        }
    }
    expect_every_point_disturbed(__FILE__);
}

TEST(each_task_can_be_cancelled_at_each_point)
{
    sweep(false);
}

TEST(each_task_can_be_destroyed_at_each_point)
{
    sweep(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(each_allocation_can_fail),
        CHECKED_TEST(each_task_can_be_cancelled_at_each_point),
        CHECKED_TEST(each_task_can_be_destroyed_at_each_point),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
