#include <signal.h>
#include <stdlib.h>

#include "base/activity.h"
#include "base/warning.h"
#include "cli/supervisor.h"
#include "unit.h"

enum {
    ANSWERED_WITHOUT_FILE = 7,
    UNUSABLE = 2,
};

struct script {
    enum activity_kind kind;
    bool hangs, has_answered;
};

static int parse_damaged_file(void *context)
{
    const struct script *script = context;
    if (activity_is_banned(script->kind, "damaged.so"))
        _Exit(warning_count() == 1 ? ANSWERED_WITHOUT_FILE : 0);
    activity_forbid_retry(script->has_answered);
    ACTIVITY(script->kind, "damaged.so");
    for (volatile bool hangs = script->hangs; hangs;)
        continue;
    signal(SIGSEGV, SIG_DFL);
    return raise(SIGSEGV);
}

static int run(struct script script)
{
    return supervise(&(struct engine){parse_damaged_file, &script});
}

static void a_crash_or_hang_in_a_file_is_retried_without_it(__attribute__((unused)) void **state)
{
    assert_int_equal(run((struct script){ACTIVITY_DEBUG_INFO}), ANSWERED_WITHOUT_FILE);
    assert_int_equal(run((struct script){ACTIVITY_UNWINDING, .hangs = true}),
                     ANSWERED_WITHOUT_FILE);
}

static void other_failures_are_final(__attribute__((unused)) void **state)
{
    assert_int_equal(run((struct script){ACTIVITY_NONE}), UNUSABLE);
    assert_int_equal(run((struct script){ACTIVITY_CORE}), UNUSABLE);
    assert_int_equal(run((struct script){ACTIVITY_DEBUG_INFO, .has_answered = true}), UNUSABLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_or_hang_in_a_file_is_retried_without_it),
        cmocka_unit_test(other_failures_are_final),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
