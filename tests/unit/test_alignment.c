// Aligning suspend points with the keywords of source text.
#include "unit.h"

#include "debuginfo/source/tokens.h"
#include "model/cxx/points/alignment.h"

enum {
    POINT_LIMIT = 40
};

struct trial {
    struct evidence evidence[POINT_LIMIT];
    struct line_verdict verdicts[POINT_LIMIT];
    size_t count;
    bool keeps_all_points, may_merge_points;
};

static void align(struct trial *trial, const char *text)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct source source = source_over(text, strlen(text), &arena);
    struct alignment_input input = {trial->evidence, trial->count, .file = "a.cc",
                                    .keeps_all_points = trial->keeps_all_points,
                                    .may_merge_points = trial->may_merge_points};
    assert_int_not_equal(source_keywords(&source, (struct position){1, 1}, &input.keywords), 0);
    alignment_improve(&input, trial->verdicts);
    vector_deinit(&input.keywords);
}

static void assert_certain(const struct line_verdict *verdict, int line)
{
    assert_int_equal(verdict->place.line, line);
    assert_true(reason_is_certain(verdict->reason));
}

static void an_operand_comes_before_its_keyword_and_a_body_before_its_increment(void **state)
{
    (void)state;
    struct trial trial = {.count = 4, .keeps_all_points = true};
    align(&trial, "task f() {\n"
                  "  for (;; co_await step())\n"
                  "    co_await send(\n"
                  "      co_await read());\n"
                  "  co_yield 1;\n"
                  "}\n");
    const int lines[] = {4, 3, 2, 5};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_certain(&trial.verdicts[i], lines[i]);
        assert_int_equal(trial.verdicts[i].is_yield, i == 3);
    }
}

static void comments_strings_and_lambdas_hold_no_points(void **state)
{
    (void)state;
    struct trial trial = {.count = 1, .keeps_all_points = true};
    align(&trial, "task f() { // co_await a;\n"
                  "  puts(\"co_await }\"); puts(R\"x(\" co_await })x\");\n"
                  "  auto g = [&]() -> task { co_await b; };\n"
                  "  co_await g();\n"
                  "}\n");
    assert_certain(&trial.verdicts[0], 4);
}

static const char three_awaits[] = "task f() {\n"
                                   "  co_await a;\n"
                                   "  co_await b;\n"
                                   "  co_await c;\n"
                                   "}\n";

static void a_dropped_await_leaves_a_doubt_with_both_lines(void **state)
{
    (void)state;
    struct trial trial = {.count = 2};
    align(&trial, three_awaits);
    assert_false(reason_is_certain(trial.verdicts[1].reason));
    assert_int_equal(trial.verdicts[1].place.line + trial.verdicts[1].other_line, 3 + 4);
}

static void a_recorded_keyword_settles_its_neighbour(void **state)
{
    (void)state;
    struct trial trial = {.count = 2, .evidence[0].keyword = {"a.cc", 3, 3}};
    align(&trial, three_awaits);
    assert_certain(&trial.verdicts[1], 4);

    trial =
        (struct trial){.count = 2, .evidence[0].keyword = {"a.cc", 3, 3}, .may_merge_points = true};
    align(&trial, three_awaits);
    assert_false(reason_is_certain(trial.verdicts[1].reason));
    assert_int_equal(trial.verdicts[1].other_line, 2);
}

static void the_source_never_overrules_a_record(void **state)
{
    (void)state;
    struct trial trial = {.count = 3, .verdicts[0] = {{"a.cc", 4}, REASON(RECORD, "recorded")}};
    align(&trial, three_awaits);
    assert_certain(&trial.verdicts[0], 4);
}

// Whichever awaits the compiler drops, and whichever it records, no certain line is wrong.
static void random_gaps_give_no_wrong_line(void **state)
{
    (void)state;
    size_t certain = 0, total = 0;
    for (uint64_t round = 0, seed = 7; round < 500; round++) {
        SCOPED(text_deinit) struct text text = {0};
        struct trial trial = {0};
        int truth[POINT_LIMIT];
        text_append(&text, "task f() {\n");
        for (int line = 2, end = 3 + next_random(&seed) % 20; line < end; line++) {
            text_append(&text, "  co_await x;\n");
            if (next_random(&seed) % 8 == 0)
                continue;
            if (next_random(&seed) % 2)
                trial.evidence[trial.count].keyword = (struct source_place){"a.cc", line, 3};
            truth[trial.count++] = line;
        }
        text_append(&text, "}\n");
        align(&trial, text.chars);
        for (size_t i = 0; i < trial.count; i++, total++) {
            if (reason_is_certain(trial.verdicts[i].reason)) {
                assert_int_equal(trial.verdicts[i].place.line, truth[i]);
                certain++;
            }
        }
    }
    assert_true(certain > total * 3 / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_operand_comes_before_its_keyword_and_a_body_before_its_increment),
        cmocka_unit_test(comments_strings_and_lambdas_hold_no_points),
        cmocka_unit_test(a_dropped_await_leaves_a_doubt_with_both_lines),
        cmocka_unit_test(a_recorded_keyword_settles_its_neighbour),
        cmocka_unit_test(the_source_never_overrules_a_record),
        cmocka_unit_test(random_gaps_give_no_wrong_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
