#include <string.h>

#include "base/text.h"
#include "unit.h"
#include "unwind/fold.h"
#include "unwind/stitch.h"

// Coroutines are capital letters, and `links` holds pairs of a child and its awaiter.
struct scene {
    const char *links;
    char cycle;
};

static struct stitch_coroutine coroutine_named(const char *name)
{
    return (struct stitch_coroutine){(uint64_t)*name, (void *)name};
}

static struct stitch_coroutine awaiter(void *context, struct stitch_coroutine child)
{
    for (const char *pair = ((struct scene *)context)->links; *pair; pair += 2)
        if ((uint64_t)pair[0] == child.address)
            return coroutine_named(pair + 1);
    return (struct stitch_coroutine){0};
}

static void cycle(void *context, struct stitch_coroutine coroutine)
{
    ((struct scene *)context)->cycle = (char)coroutine.address;
}

// In the stack, small letters are plain functions, '.' is hidden, and '!' precedes a frame that a
// signal interrupted. In the answer, '<' is "awaited by" and '|' is "resumed by".
static void check(const char *stack, const char *links, const char *expected, char cycle_at)
{
    SCOPED(vector_deinit) struct stitch_vector frames = {0};
    for (const char *name = stack; *name; name++) {
        struct stitch_frame frame = {.link = *name == '!' ? TRACE_INTERRUPTED : TRACE_CALLED_BY};
        name += *name == '!';
        frame.native = (void *)name;
        frame.is_hidden = *name == '.';
        if (*name >= 'A' && *name <= 'Z')
            frame.coroutine = coroutine_named(name);
        vector_push(&frames, frame);
    }
    struct scene scene = {links};
    SCOPED(vector_deinit) struct stitch_vector stitched = {0};
    stitch(frames.items, frames.count, &(struct await_graph){awaiter, cycle, &scene}, &stitched);

    static const char *const signs[] = {[TRACE_CALLED_BY] = "",
                                        [TRACE_AWAITED_BY] = "<",
                                        [TRACE_RESUMED_BY] = "|",
                                        [TRACE_INTERRUPTED] = "!"};
    SCOPED(text_deinit) struct text answer = {0};
    vector_each (frame, &stitched) {
        text_append(&answer, signs[frame->link]);
        text_append_char(&answer, *(char *)(frame->native ?: frame->coroutine.handle));
    }
    assert_string_equal(text_string(&answer), expected);
    assert_int_equal(scene.cycle, cycle_at);
}

static void awaiters_come_before_the_resumer(void **state)
{
    (void)state;
    check("fAlm", "ABBC", "fA<B<C|lm", 0);
    check("fAdPlm", "ABPQ", "fA<B|dP<Q|lm", 0);
}

static void leftovers_of_transfers_are_dropped(void **state)
{
    (void)state;
    check("fABClm", "ABBC", "fA<B<C|lm", 0);
    check("fA.A.Am", "", "fA|m", 0);
    // G has yielded to A, which runs again further in.
    check("fAGAm", "GA", "fA|m", 0);
}

static void siblings_share_their_parent(void **state)
{
    (void)state;
    check("AsBm", "APBP", "A<P|sB|m", 0);
}

static void a_cycle_is_reported(void **state)
{
    (void)state;
    check("Am", "ABBCCB", "A<B<C|m", 'B');
    check("Am", "AA", "A|m", 'A');
}

static void a_signal_is_not_lost_with_a_hidden_frame(void **state)
{
    (void)state;
    check("h!.m", "", "h!m", 0);
    check("A!Bm", "AB", "A<B!m", 0);
}

static void folds_leave_out_only_what_they_say(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round + 1;
        SCOPED(vector_deinit) struct address_vector keys = {0};
        for (int run = 0; run < 4; run++) {
            size_t period = 1 + next_random(&seed) % 40, length = 400 + next_random(&seed) % 3000;
            for (size_t i = 0; i < length; i++)
                vector_push(&keys, i < period ? 1 + next_random(&seed) % 1000
                                              : keys.items[keys.count - period]);
            if (next_random(&seed) % 2)
                vector_push(&keys, FOLD_NEVER);
        }
        SCOPED(vector_deinit) struct fold_vector folds = {0};
        fold_find(keys.items, keys.count, &folds);
        size_t shown = keys.count, previous_end = 0;
        vector_each (fold, &folds) {
            assert_true(fold->period > 0 && fold->count % fold->period == 0);
            assert_true(fold->start >= previous_end + fold->period);
            previous_end = fold->start + fold->count;
            assert_true(previous_end < keys.count);
            for (size_t i = fold->start; i < previous_end; i++)
                assert_true(keys.items[i] == keys.items[i - fold->period] && keys.items[i]);
            shown -= fold->count;
        }
        assert_true(shown < 500);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(awaiters_come_before_the_resumer),
        cmocka_unit_test(leftovers_of_transfers_are_dropped),
        cmocka_unit_test(siblings_share_their_parent),
        cmocka_unit_test(a_cycle_is_reported),
        cmocka_unit_test(a_signal_is_not_lost_with_a_hidden_frame),
        cmocka_unit_test(folds_leave_out_only_what_they_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
