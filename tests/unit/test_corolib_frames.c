// corolib without tasks: awaits, errors, clean-ups, tail awaits, generators and deep chains.
#include "corolib_checks.h"

#ifndef DEPTH
#define DEPTH 1000000L
#endif

static CORO_DECLARE(long, twice, (long value, bool pauses));

CORO_BEGIN(twice, await_turn)
{
    if (self->pauses)
        CORO_PAUSE(await_turn);
    if (self->value < 0)
        CORO_FAIL((int)self->value);
    CORO_RETURN(2 * self->value);
}
CORO_END;

static CORO_DECLARE(long, in_every_statement, (void), {
    int i;
    CORO_EMBED(twice);
});

CORO_BEGIN(in_every_statement, await_case, await_default, await_left, await_right, await_else)
{
    for (self->i = 0; self->i < 4; self->i++) {
        switch (self->i) {
        case 0:
            CORO_AWAIT(await_case, twice, 1, true);
            break;
        case 1:
            continue;
        default:
            CORO_AWAIT(await_default, twice, self->twice.result + 1, true);
        }
        NOTE("%ld", self->twice.result);
    }
    // clang-format off
    CORO_PAUSE(await_left); NOTE("between"); CORO_PAUSE(await_right);
    // clang-format on
    if (self->i == 0)
        CORO_RETURN(0);
    else
        CORO_AWAIT(await_else, twice, 50, false);
    CORO_RETURN(self->twice.result);
}
CORO_END;

TEST(awaits_work_in_loops_switches_and_branches)
{
    struct in_every_statement_frame frame;
    memset(&frame, 0xff, sizeof(frame));
    CORO_INIT(&frame, in_every_statement);
    EXPECT_LOG("");
    while (coro_resume(&frame.header) == CORO_SUSPENDED)
        NOTE("%s", frame.header.state->label);
    EXPECT_LOG("await_case 2 await_default 6 await_default 14 await_left between await_right");
    assert_true(coro_finished(&frame.header));
    assert_int_equal(frame.result, 100);
    assert_int_equal(checks.allocations, 0);
    coro_destroy(&frame.header);
    assert_null(frame.header.state);
}

#define TEN(each, n)                                                                               \
    each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)        \
        each(n##8) each(n##9)
#define EIGHTY(each)                                                                               \
    TEN(each, a)                                                                                   \
    TEN(each, b) TEN(each, c) TEN(each, d) TEN(each, e) TEN(each, f) TEN(each, g) TEN(each, h)
#define LISTED(label) , label
#define PAUSED(label) CORO_PAUSE(label);
#define BEGIN_EXPANDED(...) CORO_BEGIN(__VA_ARGS__)

static CORO_DECLARE(void, long_winded, (void));

BEGIN_EXPANDED(long_winded EIGHTY(LISTED))
{
    EIGHTY(PAUSED);
}
CORO_END;

TEST(eighty_labels)
{
    struct long_winded_frame frame;
    CORO_INIT(&frame, long_winded);
    for (int i = 0; i < 80; i++) {
        assert_int_equal(coro_resume(&frame.header), CORO_SUSPENDED);
        assert_string_equal(frame.header.state->label, ((char[]){'a' + i / 10, '0' + i % 10, 0}));
    }
    assert_int_equal(coro_resume(&frame.header), 0);
}

struct wide {
    _Alignas(64) long first;
    char name[100];
};

static CORO_DECLARE(struct wide, widen,
                    (const struct wide from, char initial, void (*unused)(int, int)));

CORO_BEGIN(widen)
{
    assert_int_equal((uintptr_t)self % 64, 0);
    CORO_RETURN((struct wide){self->from.first + 1, {self->initial}});
}
CORO_END;

static CORO_DECLARE(long, use_wide, (void), { CORO_ALLOCATE(widen); });

CORO_BEGIN(use_wide, await_wide)
{
    CORO_AWAIT(await_wide, widen, (struct wide){41, "x"}, 'w', NULL);
    assert_string_equal(self->widen.result.name, "w");
    CORO_RETURN(self->widen.result.first);
}
CORO_END;

TEST(structs_keep_their_alignment_with_the_default_allocator)
{
    coro_set_allocator(NULL);
    struct use_wide_frame *frame = CORO_NEW(use_wide);
    assert_int_equal(coro_resume(&frame->header), 0);
    assert_int_equal(frame->result, 42);
    CORO_DELETE(frame);
}

static CORO_DECLARE(long, guarded, (const char *name, int depth, long value), {
    CORO_ALLOCATE(guarded);
    CORO_EMBED(twice);
});

CORO_BEGIN(guarded, await_deeper, await_value)
{
    if (self->depth > 0) {
        CORO_AWAIT(await_deeper, guarded, self->name + 1, self->depth - 1, self->value);
        CORO_RETURN(self->guarded.result);
    }
    CORO_AWAIT(await_value, twice, self->value, true);
    CORO_RETURN(self->twice.result);
}
CORO_FINALLY
{
    NOTE("%c%d", *self->name, CORO_ERROR);
}
CORO_END;

static CORO_DECLARE(int, handler, (long value), {
    int inner, outer;
    CORO_EMBED(guarded);
});

CORO_BEGIN(handler, await_guarded, await_recovery)
{
    CORO_TRY
    {
        CORO_TRY
        {
            CORO_AWAIT(await_guarded, guarded, "abc", 2, self->value);
            CORO_RETURN(1);
        }
        CORO_CATCH(self->inner)
        {
            CORO_PAUSE(await_recovery);
            CORO_CHECK(self->inner == -EIO ? 7 : self->inner);
        }
        CORO_RETURN(2);
    }
    CORO_CATCH(self->outer)
    {
        NOTE("outer%d", self->outer);
    }
    CORO_RETURN(3);
}
CORO_END;

static int handle(long value)
{
    struct handler_frame frame;
    CORO_INIT(&frame, handler, value);
    assert_int_equal(finish(&frame.header), 0);
    coro_destroy(&frame.header);
    return frame.result;
}

TEST(errors_run_clean_ups_and_can_be_handled)
{
    assert_int_equal(handle(1), 1);
    EXPECT_LOG("c0 b0 a0");
    assert_int_equal(handle(-EIO), 2);
    EXPECT_LOG("c-5 b-5 a-5");
    assert_int_equal(handle(-ENOENT), 3);
    EXPECT_LOG("c-2 b-2 a-2 outer-2");
    checks.failing = checks.allocations + 2;
    assert_int_equal(handle(1), 3);
    EXPECT_LOG("b-12 a-12 outer-12");
}

TEST(a_frame_can_be_resumed_with_an_error)
{
    struct guarded_frame frame;
    CORO_INIT(&frame, guarded, "ab", 1, 1);
    assert_int_equal(coro_resume(&frame.header), CORO_SUSPENDED);
    assert_int_equal(coro_resume_with(&frame.header, -EINTR), -EINTR);
    coro_destroy(&frame.header);
    EXPECT_LOG("b-4 a-4");
}

TEST(destroying_runs_clean_ups_once_and_cannot_be_caught)
{
    struct handler_frame frame;
    CORO_INIT(&frame, handler, 1);
    coro_resume(&frame.header);
    coro_destroy(&frame.header);
    coro_destroy(&frame.header);
    EXPECT_LOG("c-125 b-125 a-125");

    CORO_DELETE(CORO_NEW(guarded, "unstarted", 3, 1));
    EXPECT_LOG("u-125");
    checks.failing = checks.allocations + 1;
    assert_null(CORO_NEW(guarded, "never", 3, 1));
}

static CORO_DECLARE(long, count_down, (long left, long value));

CORO_BEGIN(count_down)
{
    assert_true(checks.live_bytes <= 2 * (long)sizeof(*self));
    if (self->left > 0)
        CORO_TAIL_AWAIT(count_down, self->left - 1, self->value);
    CORO_TAIL_AWAIT(twice, self->value, true);
}
CORO_END;

static CORO_DECLARE(long, above_tail, (long value), { CORO_EMBED(count_down); });

CORO_BEGIN(above_tail, await_count)
{
    CORO_AWAIT(await_count, count_down, DEPTH / 10, self->value);
    CORO_RETURN(self->count_down.result + 1);
}
CORO_END;

TEST(a_tail_await_releases_its_caller_and_answers_for_it)
{
    struct above_tail_frame frame;
    CORO_INIT(&frame, above_tail, 4);
    assert_int_equal(coro_resume(&frame.header), CORO_SUSPENDED);
    assert_int_equal(checks.live_bytes, sizeof(struct twice_frame));
    assert_int_equal(finish(&frame.header), 0);
    assert_int_equal(frame.result, 9);

    CORO_INIT(&frame, above_tail, -EIO);
    assert_int_equal(finish(&frame.header), -EIO);
    CORO_INIT(&frame, above_tail, 4);
    coro_resume(&frame.header);
    coro_destroy(&frame.header);
}

TEST(an_outermost_frame_can_tail_await)
{
    struct count_down_frame frame;
    CORO_INIT(&frame, count_down, 3, 21);
    assert_int_equal(finish(&frame.header), 0);
    assert_true(coro_finished(&frame.header));
    assert_int_equal(frame.result, 42);

    CORO_INIT(&frame, count_down, 3, 21);
    coro_resume(&frame.header);
    assert_false(coro_finished(&frame.header));
    coro_destroy(&frame.header);

    checks.failing = checks.allocations + 2;
    CORO_INIT(&frame, count_down, 3, 21);
    assert_int_equal(finish(&frame.header), -ENOMEM);
}

static long cleaned;

// Yields `from` to `to`, delegating the rest after each.
static CORO_GENERATOR(long, nested_range, (long from, long to), { CORO_ALLOCATE(nested_range); });

CORO_BEGIN(nested_range, yield_own, await_rest)
{
    CORO_YIELD(yield_own, self->from);
    if (self->from < self->to)
        CORO_YIELD_FROM(await_rest, nested_range, self->from + 1, self->to);
}
CORO_FINALLY
{
    cleaned++;
}
CORO_END;

static CORO_GENERATOR(long, doubled, (struct nested_range_frame * source, bool pauses), {
    CORO_EMBED(twice);
    CORO_EMBED(nested_range);
});

CORO_BEGIN(doubled, await_item, await_double, yield_double, await_tail, yield_last)
{
    CORO_FOR_EACH (await_item, source) {
        if (self->source->value == 2)
            continue;
        if (self->source->value == 5)
            break;
        CORO_AWAIT(await_double, twice, self->source->value, self->pauses);
        CORO_YIELD(yield_double, self->twice.result);
    }
    CORO_YIELD_FROM(await_tail, nested_range, 100, 101);
    CORO_YIELD(yield_last, 0);
}
CORO_END;

static CORO_DECLARE(void, consume, (long from), {
    struct nested_range_frame range;
    struct doubled_frame doubles;
});

CORO_BEGIN(consume, await_skipped, await_double)
{
    CORO_INIT(&self->range, nested_range, self->from, 9);
    CORO_INIT(&self->doubles, doubled, &self->range, true);
    CORO_AWAIT_NEXT(await_skipped, range);
    CORO_FOR_EACH (await_double, doubles)
        NOTE("%ld", self->doubles.value);
}
CORO_FINALLY
{
    coro_destroy(&self->doubles.header);
    coro_destroy(&self->range.header);
}
CORO_END;

TEST(generators_await_delegate_and_consume_each_other)
{
    struct consume_frame frame;
    CORO_INIT(&frame, consume, 0);
    assert_int_equal(finish(&frame.header), 0);
    EXPECT_LOG("2 6 8 100 101 0");

    CORO_INIT(&frame, consume, -3);
    assert_int_equal(finish(&frame.header), -2);

    cleaned = 0;
    CORO_INIT(&frame, consume, 0);
    coro_resume(&frame.header);
    coro_destroy(&frame.header);
    assert_int_equal(cleaned, 2);
}

TEST(plain_code_consumes_a_generator)
{
    struct nested_range_frame range;
    struct doubled_frame doubles;
    CORO_INIT(&range, nested_range, 1, 3);
    CORO_INIT(&doubles, doubled, &range, false);
    while (CORO_NEXT(&doubles) == CORO_SUSPENDED)
        NOTE("%ld", doubles.value);
    EXPECT_LOG("2 6 100 101 0");

    CORO_INIT(&range, nested_range, -7, 3);
    CORO_INIT(&doubles, doubled, &range, false);
    assert_int_equal(CORO_NEXT(&doubles), -7);
    coro_destroy(&range.header);
}

// Any recursion of this depth would overflow the stack.
TEST(deep_delegation_is_linear_and_bounded)
{
    struct nested_range_frame range;
    CORO_INIT(&range, nested_range, 1, DEPTH);
    cleaned = 0;
    for (long expected = 1; expected <= DEPTH; expected++)
        if (CORO_NEXT(&range) != CORO_SUSPENDED || range.value != expected)
            fail_msg("%ld in place of %ld", range.value, expected);
    coro_destroy(&range.header);
    assert_int_equal(cleaned, DEPTH);
}

static CORO_DECLARE(long, descend, (long depth), { CORO_ALLOCATE(descend); });

CORO_BEGIN(descend, await_bottom, await_deeper)
{
    if (self->depth == 0) {
        CORO_PAUSE(await_bottom);
        CORO_RETURN(0);
    }
    CORO_AWAIT(await_deeper, descend, self->depth - 1);
    CORO_RETURN(self->descend.result + 1);
}
CORO_END;

TEST(a_deep_chain_completes_and_is_destroyed_in_bounded_stack)
{
    struct descend_frame frame;
    CORO_INIT(&frame, descend, DEPTH);
    assert_int_equal(finish(&frame.header), 0);
    assert_int_equal(frame.result, DEPTH);
    CORO_INIT(&frame, descend, DEPTH);
    assert_int_equal(coro_resume(&frame.header), CORO_SUSPENDED);
    coro_destroy(&frame.header);
}

static CORO_DECLARE(long, never_blocks, (void), {
    long i, sum;
    CORO_EMBED(twice);
});

CORO_BEGIN(never_blocks, await_double)
{
    for (; self->i < DEPTH; self->i++) {
        CORO_AWAIT(await_double, twice, 1, false);
        self->sum += self->twice.result;
    }
    CORO_RETURN(self->sum);
}
CORO_END;

TEST(complete_awaits_carry_straight_on)
{
    struct never_blocks_frame frame;
    CORO_INIT(&frame, never_blocks);
    assert_int_equal(coro_resume(&frame.header), 0);
    assert_int_equal(frame.result, 2 * DEPTH);
}

// These numbers are in programs and cores that users keep. To change one, add a format version.
TEST(the_format_is_frozen)
{
#define AT(type, member) NOTE("%zu", offsetof(type, member))
    NOTE("%d %zu %zu", CORO_FORMAT_VERSION, sizeof(coro_header), sizeof(coro_point));
    AT(coro_point, index);
    AT(coro_point, resume);
    AT(coro_point, line);
    AT(coro_point, child_offset);
    AT(coro_point, kind);
    EXPECT_LOG("2 16 64 6 8 40 48 60");
    AT(coro_task, root);
    AT(coro_task, state);
    AT(coro_task, reason);
    AT(coro_task, sibling);
    AT(coro_task, allocated_size);
    AT(coro_task, name);
    EXPECT_LOG("16 56 64 120 168 178");
    AT(coro_scope, deadline);
    AT(coro_scope, children);
    AT(coro_scope, workers);
    AT(coro_scope, decided);
    AT(coro_mutex, holder_id);
    AT(coro_channel, count);
    AT(coro_waker, waiter);
    EXPECT_LOG("24 48 88 109 32 56 8");
    AT(coro_task, failure);
    AT(coro_scope, failure);
    AT(coro_failure, error);
    AT(coro_failure, task_name);
    EXPECT_LOG("232 112 20 32");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(awaits_work_in_loops_switches_and_branches),
        CHECKED_TEST(eighty_labels),
        CHECKED_TEST(structs_keep_their_alignment_with_the_default_allocator),
        CHECKED_TEST(errors_run_clean_ups_and_can_be_handled),
        CHECKED_TEST(a_frame_can_be_resumed_with_an_error),
        CHECKED_TEST(destroying_runs_clean_ups_once_and_cannot_be_caught),
        CHECKED_TEST(a_tail_await_releases_its_caller_and_answers_for_it),
        CHECKED_TEST(an_outermost_frame_can_tail_await),
        CHECKED_TEST(generators_await_delegate_and_consume_each_other),
        CHECKED_TEST(plain_code_consumes_a_generator),
        CHECKED_TEST(deep_delegation_is_linear_and_bounded),
        CHECKED_TEST(a_deep_chain_completes_and_is_destroyed_in_bounded_stack),
        CHECKED_TEST(complete_awaits_carry_straight_on),
        CHECKED_TEST(the_format_is_frozen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
