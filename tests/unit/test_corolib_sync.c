// Mutex, event, semaphore, channel and waker.
#include "corolib_checks.h"

static coro_scheduler scheduler;
static coro_mutex mutex;
static coro_event event;
static coro_semaphore semaphore;
static coro_channel channel;
static coro_waker waker;

// Follows a script of one letter a step, and logs each step that it gets through.
static CORO_DECLARE(void, actor, (int number, const char *script), { int item; });

CORO_BEGIN(actor, await_lock, await_event, await_permit, await_room, await_item, await_wake)
{
    for (; *self->script; self->script++) {
        switch (*self->script) {
        case 'L':
            CORO_WAIT(await_lock, coro_lock(&mutex));
            break;
        case 'U':
            coro_unlock(&mutex);
            break;
        case 'E':
            CORO_WAIT(await_event, coro_event_wait(&event));
            break;
        case 'P':
            CORO_WAIT(await_permit, coro_semaphore_acquire(&semaphore));
            break;
        case 'S':
            self->item = self->number;
            CORO_WAIT(await_room, coro_send(&channel, &self->item));
            break;
        case 'R':
            CORO_WAIT(await_item, coro_receive(&channel, &self->item));
            NOTE("got%d", self->item);
            continue;
        default:
            CORO_WAIT(await_wake, coro_woken(&waker));
            NOTE("%s", (const char *)waker.value);
            continue;
        }
        NOTE("%d%c", self->number, *self->script);
    }
}
CORO_FINALLY
{
    coro_unlock_if_held(&mutex);
    if (CORO_ERROR)
        NOTE("%d!%d", self->number, -CORO_ERROR);
}
CORO_END;

static CORO_TASK(actor) actors[4];

static void expect_run(const char *log)
{
    coro_run_until_idle(&scheduler);
    EXPECT_LOG(log);
}

#define CAST(...) cast((const char *[5]){__VA_ARGS__})
static void cast(const char *const *scripts)
{
    coro_scheduler_init(&scheduler);
    coro_event_reset(&event);
    for (int i = 0; scripts[i]; i++)
        CORO_START(&scheduler.scope, &actors[i], "actor", actor, i, scripts[i]);
}

static void curtain(const char *log)
{
    expect_run(log);
    assert_true(coro_scheduler_done(&scheduler));
    assert_null(mutex.holder);
    coro_scheduler_deinit(&scheduler);
}

TEST(a_mutex_is_handed_on_in_order)
{
    CAST("LEULU", "LU", "LU", "LU");
    expect_run("0L");
    coro_cancel(&actors[2].task);
    expect_run("2!125");
    coro_event_set(&event);
    curtain("0E 0U 1L 1U 3L 3U 0L 0U");
}

TEST(locking_twice_is_an_error)
{
    CAST("LL");
    curtain("0L 0!35");
}

TEST(what_a_destroyed_task_was_handed_goes_to_the_next)
{
    CAST("LE", "L", "L");
    expect_run("0L");
    coro_task_destroy(&actors[0].task);
    coro_task_destroy(&actors[1].task);
    curtain("0!125 1!125 2L");

    semaphore.permits = 1;
    CAST("P", "P", "P");
    expect_run("0P");
    coro_semaphore_release(&semaphore);
    coro_task_destroy(&actors[1].task);
    curtain("1!125 2P");
    assert_int_equal(semaphore.permits, 0);
}

TEST(an_event_lets_all_through_until_it_is_reset)
{
    CAST("EE", "E");
    expect_run("");
    coro_event_set(&event);
    coro_event_reset(&event);
    expect_run("0E 1E");
    coro_event_set(&event);
    curtain("0E");
}

TEST(a_channel_is_bounded_and_keeps_order)
{
    static int buffer[2];
    int item = 9;
    channel = (coro_channel)CORO_CHANNEL(buffer);
    CAST("S", "S", "S", "S");
    expect_run("0S 1S");
    assert_int_equal(coro_try_send(&channel, &item), -EAGAIN);
    assert_int_equal(coro_try_receive(&channel, &item), 0);
    assert_int_equal(item, 0);
    coro_channel_close(&channel);
    curtain("2S 3!32");
    CAST("RRR");
    curtain("got1 got2 0!32");
}

TEST(a_rendezvous_waits_for_both)
{
    channel = (coro_channel)CORO_RENDEZVOUS(int);
    CAST("RR", "S", "S");
    curtain("1S got1 got2 2S");
}

TEST(a_served_wait_survives_cancellation)
{
    channel = (coro_channel)CORO_RENDEZVOUS(int);
    CAST("RR");
    expect_run("");
    assert_int_equal(coro_try_send(&channel, &(int){7}), 0);
    coro_cancel(&actors[0].task);
    curtain("got7 0!125");
}

TEST(a_waker_carries_a_value_or_an_error_whichever_comes_first)
{
    waker = (coro_waker){0};
    coro_wake(&waker, "early", 0);
    CAST("WWW");
    assert_false(coro_run_ready(&scheduler));
    EXPECT_LOG("early");
    coro_wake(&waker, "late", 0);
    expect_run("late");
    coro_wake(&waker, NULL, -EIO);
    curtain("0!5");
}

static bool withdraw(coro_waker *withdrawn)
{
    NOTE("withdrawn");
    return withdrawn == &waker;
}

TEST(a_cancelled_task_keeps_its_waker_unless_that_is_withdrawn)
{
    waker = (coro_waker){0};
    CAST("WE");
    expect_run("");
    coro_cancel(&actors[0].task);
    expect_run("");
    coro_wake(&waker, "woken", 0);
    curtain("woken 0!125");

    waker.withdraw = withdraw;
    CAST("W");
    expect_run("");
    coro_cancel(&actors[0].task);
    curtain("withdrawn 0!125");
}

TEST(a_task_can_be_destroyed_with_its_wake_in_the_inbox)
{
    waker = (coro_waker){0};
    CAST("W");
    expect_run("");
    coro_wake(&waker, "too late", 0);
    coro_task_destroy(&actors[0].task);
    curtain("0!125");
}

enum {
    CALLERS = 4,
    CALLS = 2000,
};

// A thread that answers one caller.
struct line {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    coro_waker *call;
    long answer; // ordered by the wake alone
};

static void *answer_calls(void *argument)
{
    struct line *line = argument;
    for (long i = 0; i < CALLS; i++) {
        pthread_mutex_lock(&line->lock);
        while (!line->call)
            pthread_cond_wait(&line->changed, &line->lock);
        coro_waker *call = line->call;
        line->call = NULL;
        pthread_mutex_unlock(&line->lock);
        line->answer = i;
        coro_wake(call, &line->answer, 0);
    }
    return NULL;
}

static CORO_DECLARE(long, call_once, (struct line * line, bool dawdles), { coro_waker waker; });

CORO_BEGIN(call_once, await_turn, await_answer)
{
    pthread_mutex_lock(&self->line->lock);
    self->line->call = &self->waker;
    pthread_cond_signal(&self->line->changed);
    pthread_mutex_unlock(&self->line->lock);
    if (self->dawdles)
        CORO_PAUSE(await_turn);
    CORO_WAIT(await_answer, coro_woken(&self->waker));
    CORO_RETURN(*(long *)self->waker.value);
}
CORO_END;

static CORO_DECLARE(void, caller, (struct line * line), {
    long i;
    CORO_ALLOCATE(call_once);
});

CORO_BEGIN(caller, await_call)
{
    for (; self->i < CALLS; self->i++) {
        CORO_AWAIT(await_call, call_once, self->line, self->i % 2);
        CORO_CHECK(self->call_once.result == self->i ? 0 : -EPROTO);
    }
}
CORO_END;

TEST(other_threads_wake_tasks)
{
    struct line lines[CALLERS];
    pthread_t threads[CALLERS];
    coro_scheduler_init(&scheduler);
    for (int i = 0; i < CALLERS; i++) {
        lines[i] = (struct line){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
        assert_int_equal(pthread_create(&threads[i], NULL, answer_calls, &lines[i]), 0);
        assert_int_equal(CORO_SPAWN(&scheduler.scope, "caller", caller, &lines[i]), 0);
    }
    assert_int_equal(coro_run(&scheduler), 0);
    coro_scheduler_deinit(&scheduler);
    for (int i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
}

static CORO_DECLARE(void, borrow, (coro_semaphore * pool, coro_event *done),
                    { coro_permit permit; });

CORO_BEGIN(borrow, await_permit, await_done)
{
    CORO_WAIT(await_permit, coro_permit_acquire(&self->permit, self->pool));
    CORO_WAIT(await_done, coro_event_wait(self->done));
}
CORO_FINALLY
{
    coro_permit_release(&self->permit);
}
CORO_END;

TEST(a_clean_up_gives_back_a_permit_only_if_it_has_one)
{
    coro_scheduler own;
    coro_semaphore pool = CORO_SEMAPHORE(1);
    coro_event done = {0};
    CORO_TASK(borrow) tasks[5];
    coro_scheduler_init(&own);
    for (int i = 0; i < 5; i++)
        CORO_START(&own.scope, &tasks[i], "borrower", borrow, &pool, &done);
    coro_task_destroy(&tasks[4].task); // before it starts
    coro_run_until_idle(&own);
    coro_cancel(&tasks[1].task); // while it waits
    coro_run_until_idle(&own);
    assert_null(tasks[2].frame.permit.semaphore);
    coro_task_destroy(&tasks[0].task); // while it holds the permit
    assert_ptr_equal(tasks[2].frame.permit.semaphore, &pool);
    coro_task_destroy(&tasks[2].task); // served, before it could know
    assert_ptr_equal(tasks[3].frame.permit.semaphore, &pool);
    assert_int_equal(pool.permits, 0);
    coro_event_set(&done);
    assert_int_equal(coro_run(&own), 0);
    assert_int_equal(pool.permits, 1);
    coro_scheduler_deinit(&own);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_clean_up_gives_back_a_permit_only_if_it_has_one),
        CHECKED_TEST(a_mutex_is_handed_on_in_order),
        CHECKED_TEST(locking_twice_is_an_error),
        CHECKED_TEST(what_a_destroyed_task_was_handed_goes_to_the_next),
        CHECKED_TEST(an_event_lets_all_through_until_it_is_reset),
        CHECKED_TEST(a_channel_is_bounded_and_keeps_order),
        CHECKED_TEST(a_rendezvous_waits_for_both),
        CHECKED_TEST(a_served_wait_survives_cancellation),
        CHECKED_TEST(a_waker_carries_a_value_or_an_error_whichever_comes_first),
        CHECKED_TEST(a_cancelled_task_keeps_its_waker_unless_that_is_withdrawn),
        CHECKED_TEST(a_task_can_be_destroyed_with_its_wake_in_the_inbox),
        CHECKED_TEST(other_threads_wake_tasks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
