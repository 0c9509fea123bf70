// Tasks, scopes and cancellation.
#include "corolib_checks.h"

#ifndef DEPTH
#define DEPTH 200000L
#endif

enum {
    FOREVER = -1
};

static coro_scheduler scheduler;
static coro_event never;

// Takes some turns, and then returns its result, or fails with it if it is negative.
static CORO_DECLARE(int, job, (char name, int turns, int outcome));

CORO_BEGIN(job, await_never, await_turn)
{
    if (self->turns == FOREVER)
        CORO_WAIT(await_never, coro_event_wait(&never));
    while (self->turns-- > 0)
        CORO_PAUSE(await_turn);
    CORO_CHECK(self->outcome);
    CORO_RETURN(self->outcome);
}
CORO_FINALLY
{
    NOTE("%c%d", self->name, CORO_ERROR);
}
CORO_END;

enum ending {
    BY_RETURNING,
    BY_FAILING,
    BY_WAITING,
    BY_JOINING,
    BY_ALL_OF,
    BY_FIRST_OF,
};

struct plan {
    enum ending ending;
    enum {
        JOINABLE,
        SPAWNED,
        DAEMON
    } kind; // of the first job
    struct {
        int turns, outcome;
    } a, b;
};

static CORO_DECLARE(void, parent, (struct plan plan), {
    coro_scope scope;
    CORO_TASK(job) a, b;
    coro_task *winner;
    int error;
});

CORO_BEGIN_SCOPE(parent, await_turn, await_never, await_a, await_all, await_first)
{
    if (self->plan.kind == JOINABLE)
        CORO_START(&self->scope, &self->a, "a", job, 'a', self->plan.a.turns, self->plan.a.outcome);
    else if (self->plan.kind == SPAWNED)
        CORO_CHECK(
            CORO_SPAWN(&self->scope, "a", job, 'a', self->plan.a.turns, self->plan.a.outcome));
    else
        CORO_CHECK(CORO_SPAWN_DAEMON(&self->scope, NULL, job, 'a', self->plan.a.turns,
                                     self->plan.a.outcome));
    CORO_START(&self->scope, &self->b, "b", job, 'b', self->plan.b.turns, self->plan.b.outcome);
    CORO_PAUSE(await_turn);
    if (self->plan.ending == BY_FAILING)
        CORO_FAIL(-EDOM);
    CORO_TRY
    {
        if (self->plan.ending == BY_WAITING)
            CORO_WAIT(await_never, coro_event_wait(&never));
        if (self->plan.ending == BY_JOINING)
            CORO_WAIT(await_a, coro_join(&self->a.task));
        if (self->plan.ending == BY_ALL_OF)
            CORO_WAIT(await_all, coro_all_of(&self->scope));
        if (self->plan.ending == BY_FIRST_OF)
            CORO_WAIT(await_first, coro_first_of(&self->scope, &self->winner));
        NOTE("got:%d,%d%s", self->a.frame.result, self->b.frame.result,
             self->winner ? self->winner->name : "");
    }
    CORO_CATCH(self->error)
    {
        NOTE("caught%d", self->error);
    }
}
CORO_FINALLY
{
    NOTE("parent%d", CORO_ERROR);
}
CORO_END;

static CORO_TASK(parent) root;

static void start(struct plan plan)
{
    coro_scheduler_init(&scheduler);
    CORO_START(&scheduler.scope, &root, "parent", parent, plan);
    coro_run_until_idle(&scheduler);
}

static void expect_end(int status, const char *log)
{
    coro_run_until_idle(&scheduler);
    EXPECT_LOG(log);
    assert_true(coro_scheduler_done(&scheduler));
    assert_int_equal(coro_run(&scheduler), status);
    coro_scheduler_deinit(&scheduler);
}

static void expect(struct plan plan, int status, const char *log)
{
    start(plan);
    expect_end(status, log);
}

TEST(a_scope_waits_for_its_children)
{
    expect((struct plan){BY_RETURNING, SPAWNED, {5, 1}, {3, 2}}, 0, "got:0,0 b0 a0 parent0");
}

TEST(a_failing_body_cancels_its_children)
{
    expect((struct plan){BY_FAILING, SPAWNED, {FOREVER}, {9}}, -EDOM, "b-125 a-125 parent-33");
}

TEST(a_spawned_failure_fails_the_scope_past_any_catch)
{
    expect((struct plan){BY_WAITING, SPAWNED, {3, -EIO}, {FOREVER}}, -EIO, "a-5 b-125 parent-5");
    expect((struct plan){BY_RETURNING, SPAWNED, {3, -EIO}, {FOREVER}}, -EIO,
           "got:0,0 a-5 b-125 parent-5");
}

TEST(a_daemon_ends_with_the_last_worker)
{
    expect((struct plan){BY_RETURNING, DAEMON, {FOREVER}, {3}}, 0, "got:0,0 b0 a-125 parent0");
    expect((struct plan){BY_ALL_OF, DAEMON, {FOREVER}, {3, 2}}, 0, "b0 got:0,2 a-125 parent0");
    expect((struct plan){BY_WAITING, DAEMON, {3, -EIO}, {0}}, -EIO, "b0 a-5 parent-5");
}

TEST(joining_gives_the_result_or_the_error)
{
    expect((struct plan){BY_JOINING, JOINABLE, {3, 7}, {0, 2}}, 0, "b0 a0 got:7,2 parent0");
    expect((struct plan){BY_JOINING, JOINABLE, {3, -EIO}, {0}}, 0, "b0 a-5 caught-5 parent0");
    expect((struct plan){BY_JOINING, JOINABLE, {0, -EIO}, {0}}, 0, "a-5 b0 caught-5 parent0");
}

TEST(a_failure_that_nobody_joins_is_not_lost)
{
    expect((struct plan){BY_JOINING, JOINABLE, {3}, {0, -EIO}}, -EIO, "b-5 a0 got:0,0 parent-5");
    expect((struct plan){BY_RETURNING, JOINABLE, {FOREVER}, {3, -EIO}}, -EIO,
           "got:0,0 b-5 a-125 parent-5");
}

TEST(all_of_waits_for_all_and_fails_fast)
{
    expect((struct plan){BY_ALL_OF, JOINABLE, {5, 1}, {3, 2}}, 0, "b0 a0 got:1,2 parent0");
    expect((struct plan){BY_ALL_OF, JOINABLE, {FOREVER}, {3, -EIO}}, 0,
           "b-5 a-125 caught-5 parent0");
    expect((struct plan){BY_ALL_OF, JOINABLE, {FOREVER}, {0, -EIO}}, 0,
           "b-5 a-125 caught-5 parent0");
}

TEST(first_of_cancels_the_losers)
{
    expect((struct plan){BY_FIRST_OF, JOINABLE, {FOREVER}, {3, 2}}, 0, "b0 a-125 got:0,2b parent0");
    expect((struct plan){BY_FIRST_OF, JOINABLE, {0, 1}, {0, -EIO}}, 0, "a0 b-5 got:1,0a parent0");
    expect((struct plan){BY_FIRST_OF, JOINABLE, {3, -EIO}, {9}}, 0, "a-5 b-125 caught-5 parent0");
}

TEST(cancelling_reaches_the_children_from_every_wait)
{
    for (enum ending ending = BY_WAITING; ending <= BY_FIRST_OF; ending++) {
        start((struct plan){ending, JOINABLE, {FOREVER}, {FOREVER}});
        coro_cancel(&root.task);
        expect_end(0, "a-125 b-125 parent-125");
    }
    start((struct plan){BY_RETURNING, SPAWNED, {FOREVER}, {FOREVER}});
    coro_cancel(&root.task);
    expect_end(0, "got:0,0 a-125 b-125 parent-125");
}

TEST(a_joiner_can_catch_the_cancellation_of_another)
{
    start((struct plan){BY_JOINING, JOINABLE, {FOREVER}, {0}});
    coro_cancel(&root.frame.a.task);
    expect_end(0, "b0 a-125 caught-125 parent0");
}

TEST(a_scope_can_be_failed_from_outside)
{
    start((struct plan){BY_ALL_OF, JOINABLE, {FOREVER}, {FOREVER}});
    coro_scope_fail(&root.frame.scope, -ETIME);
    expect_end(-ETIME, "a-125 b-125 parent-62");
}

TEST(destroying_ends_the_children_first_and_at_once)
{
    start((struct plan){BY_JOINING, JOINABLE, {FOREVER}, {FOREVER}});
    coro_task_destroy(&root.task);
    EXPECT_LOG("a-125 b-125 parent-125");
    expect_end(0, "");
}

TEST(a_task_starts_lazily_and_knows_its_context)
{
    char name[] = "a name that is cut just before this wide one: \xc3\xa9";
    coro_scheduler_init(&scheduler);
    CORO_START(&scheduler.scope, &root, name, parent,
               (struct plan){BY_WAITING, JOINABLE, {FOREVER}});
    name[0] = '?';
    assert_string_equal(root.task.name, "a name that is cut just before this wide one: ");
    assert_string_equal(root.task.site->function, __func__);
    assert_int_equal(root.frame.a.task.id, 0);
    coro_run_until_idle(&scheduler);
    assert_ptr_equal(root.frame.a.task.parent, &root.task);
    coro_scheduler_deinit(&scheduler);
    EXPECT_LOG("b0 a-125 parent-125");
}

TEST(a_task_cancelled_before_it_starts_only_cleans_up)
{
    coro_scheduler_init(&scheduler);
    CORO_START(&scheduler.scope, &root, "parent", parent, (struct plan){0});
    coro_cancel(&root.task);
    expect_end(0, "parent-125");
}

static CORO_DECLARE(int, forward, (int hops));

CORO_BEGIN(forward)
{
    if (self->hops > 0)
        CORO_TAIL_AWAIT(forward, self->hops - 1);
    CORO_TAIL_AWAIT(job, 't', 1, 42);
}
CORO_END;

TEST(a_task_keeps_the_result_of_a_tail_await)
{
    CORO_TASK(forward) task;
    coro_scheduler_init(&scheduler);
    CORO_START(&scheduler.scope, &task, "forward", forward, 2);
    expect_end(0, "t0");
    assert_int_equal(task.frame.result, 42);
}

static CORO_DECLARE(void, ancestor, (long generations), { coro_scope scope; });

CORO_BEGIN_SCOPE(ancestor, await_never)
{
    if (self->generations == 0)
        CORO_WAIT(await_never, coro_event_wait(&never));
    else
        CORO_CHECK(CORO_SPAWN(&self->scope, "heir", ancestor, self->generations - 1));
}
CORO_END;

TEST(a_deep_tree_of_tasks_is_cancelled_and_destroyed_in_bounded_stack)
{
    for (int destroys = 0; destroys < 2; destroys++) {
        CORO_TASK(ancestor) task;
        coro_scheduler_init(&scheduler);
        CORO_START(&scheduler.scope, &task, "founder", ancestor, DEPTH);
        coro_run_until_idle(&scheduler);
        assert_non_null(never.waiters.first);
        (destroys ? coro_task_destroy : coro_cancel)(&task.task);
        expect_end(0, "");
        assert_int_equal(task.task.status, -ECANCELED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_scope_waits_for_its_children),
        CHECKED_TEST(a_failing_body_cancels_its_children),
        CHECKED_TEST(a_spawned_failure_fails_the_scope_past_any_catch),
        CHECKED_TEST(a_daemon_ends_with_the_last_worker),
        CHECKED_TEST(joining_gives_the_result_or_the_error),
        CHECKED_TEST(a_failure_that_nobody_joins_is_not_lost),
        CHECKED_TEST(all_of_waits_for_all_and_fails_fast),
        CHECKED_TEST(first_of_cancels_the_losers),
        CHECKED_TEST(cancelling_reaches_the_children_from_every_wait),
        CHECKED_TEST(a_joiner_can_catch_the_cancellation_of_another),
        CHECKED_TEST(a_scope_can_be_failed_from_outside),
        CHECKED_TEST(destroying_ends_the_children_first_and_at_once),
        CHECKED_TEST(a_task_starts_lazily_and_knows_its_context),
        CHECKED_TEST(a_task_cancelled_before_it_starts_only_cleans_up),
        CHECKED_TEST(a_task_keeps_the_result_of_a_tail_await),
        CHECKED_TEST(a_deep_tree_of_tasks_is_cancelled_and_destroyed_in_bounded_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
