// The verdicts on links, from facts alone.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "model/cxx/links/verdict.h"

#define JUDGED(...)                                                                                \
    link_judge(&(struct link_facts){.parent_state = COROUTINE_SUSPENDED, __VA_ARGS__}).strength

static void test_pointers_both_ways_and_rules_need_no_code(void **state)
{
    (void)state;
    assert_int_equal(JUDGED(.tie = TIE_HOLDS_CHILD), LINK_MUTUAL);
    assert_int_equal(JUDGED(.tie = TIE_UNKNOWN, .is_ruled = true), LINK_MUTUAL);
    assert_int_equal(JUDGED(.tie = TIE_TYPE_NAMES_CHILD, .is_only_word = true), LINK_CERTAIN);
    assert_int_equal(JUDGED(.tie = TIE_TYPE_NAMES_CHILD), LINK_NEEDS_CODE);
}

static void test_the_code_tells_a_continuation_from_an_owner(void **state)
{
    (void)state;
    assert_int_equal(JUDGED(.tie = TIE_TYPE_NAMES_CHILD, .finish = FINISH_RESUMES), LINK_CERTAIN);
    assert_int_equal(JUDGED(.tie = TIE_TYPE_NAMES_CHILD, .finish = FINISH_IGNORES), LINK_DROPPED);
    assert_int_equal(JUDGED(.tie = TIE_TYPE_NAMES_CHILD, .finish = FINISH_IDLE), LINK_DROPPED);
    assert_int_equal(
        JUDGED(.tie = TIE_TYPE_NAMES_CHILD, .finish = FINISH_IDLE, .parent_stored_it = true),
        LINK_CERTAIN);
}

static void test_a_parent_that_has_moved_on(void **state)
{
    (void)state;
    assert_int_equal(JUDGED(.tie = TIE_FOR_ANOTHER, .finish = FINISH_RESUMES), LINK_DROPPED);
    assert_int_equal(JUDGED(.tie = TIE_NONE, .finish = FINISH_RESUMES), LINK_INFERRED);
    assert_int_equal(JUDGED(.route = ROUTE_SHARED, .tie = TIE_NONE, .finish = FINISH_RESUMES),
                     LINK_DROPPED);
    // It has forked, and will join.
    assert_int_equal(JUDGED(.tie = TIE_FOR_ANOTHER, .finish = FINISH_RESUMES, .counts_down = true),
                     LINK_CERTAIN);
}

static void test_a_shared_object_is_no_link_by_itself(void **state)
{
    (void)state;
    assert_int_equal(JUDGED(.route = ROUTE_SHARED, .tie = TIE_SHARES, .finish = FINISH_IDLE),
                     LINK_DROPPED);
    assert_int_equal(JUDGED(.route = ROUTE_SHARED, .tie = TIE_SHARES, .finish = FINISH_RESUMES),
                     LINK_CERTAIN);
    assert_int_equal(JUDGED(.route = ROUTE_LATCH, .tie = TIE_SHARES), LINK_INFERRED);
    assert_int_equal(JUDGED(.route = ROUTE_LATCH, .tie = TIE_SHARES, .is_public = true),
                     LINK_DROPPED);
    assert_int_equal(
        JUDGED(.tie = TIE_REACHES_CHILD, .finish = FINISH_UNCLEAR, .wait_side_by_side = true),
        LINK_DROPPED);
}

static void test_a_pointer_into_the_parent_must_be_to_its_awaiter(void **state)
{
    (void)state;
    struct link_facts facts = {.route = ROUTE_CONTINUATIONS,
                               .parent_state = COROUTINE_SUSPENDED,
                               .is_ruled = true,
                               .points_inside = true};
    facts.tie = TIE_CONTAINS;
    assert_int_equal(link_judge(&facts).strength, LINK_CERTAIN);
    facts.tie = TIE_TYPE_MAY_FIT;
    assert_int_equal(link_judge(&facts).strength, LINK_INFERRED);
    facts.tie = TIE_NONE;
    assert_int_equal(link_judge(&facts).strength, LINK_DROPPED);
}

// Every mixture of facts: a bit of the number for each that is true or false.
static struct link_facts facts_of(unsigned number)
{
    struct link_facts facts = {0};
    bool *const flags[] = {
        &facts.is_ruled,
        &facts.is_only_word,
        &facts.is_handle,
        &facts.points_inside,
        &facts.is_public,
        &facts.is_private,
        &facts.is_same,
        &facts.child_has_yielded,
        &facts.parent_has_yielded,
        &facts.child_frees_itself,
        &facts.child_awaits_parent,
        &facts.wait_side_by_side,
        &facts.counts_down,
        &facts.parent_stored_it,
    };
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        *flags[i] = number >> i & 1;
    number >>= COUNT_OF(flags);
    facts.route = number % (ROUTE_ARGUMENT + 1);
    number /= ROUTE_ARGUMENT + 1;
    facts.tie = number % (TIE_UNKNOWN + 1);
    number /= TIE_UNKNOWN + 1;
    facts.finish = number % (FINISH_IGNORES + 1);
    facts.parent_state = number / (FINISH_IGNORES + 1) % COROUTINE_FINISHED;
    return facts;
}

static void test_certainty_follows_from_the_reason(void **state)
{
    (void)state;
    unsigned count =
        (ROUTE_ARGUMENT + 1) * (TIE_UNKNOWN + 1) * (FINISH_IGNORES + 1) * COROUTINE_FINISHED << 14;
    for (unsigned number = 0; number < count; number += 7) {
        struct link_facts facts = facts_of(number);
        struct link_verdict verdict = link_judge(&facts);
        bool stands = verdict.strength >= LINK_INFERRED;
        if (verdict.strength == LINK_NEEDS_CODE ? facts.finish != FINISH_NOT_READ : !verdict.reason)
            fail_msg("facts %u get no reason", number);
        if (stands && reason_is_certain(verdict.reason) != (verdict.strength >= LINK_CERTAIN))
            fail_msg("facts %u are not as certain as their reason", number);
        if (stands && facts.is_same && facts.finish != FINISH_RESUMES)
            fail_msg("facts %u: a coroutine awaits itself", number);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_pointers_both_ways_and_rules_need_no_code),
        cmocka_unit_test(test_the_code_tells_a_continuation_from_an_owner),
        cmocka_unit_test(test_a_parent_that_has_moved_on),
        cmocka_unit_test(test_a_shared_object_is_no_link_by_itself),
        cmocka_unit_test(test_a_pointer_into_the_parent_must_be_to_its_awaiter),
        cmocka_unit_test(test_certainty_follows_from_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
