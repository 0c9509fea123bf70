// The scan's search, the await graph and the groups, on frames of a made-up model.
#include "analysis/summary/groups.h"
#include "model/model.h"
#include "snapshot/graph.h"
#include "snapshot/word_search.h"
#include "unit.h"

static void every_matcher_finds_the_same_words(__attribute__((unused)) void **state)
{
    enum {
        WORDS = 10 * SEARCH_STRIDE,
        USED = WORDS - 5,
    };
    struct range items[] = {{100, 108}, {INT64_MAX - 2, (uint64_t)INT64_MAX + 3}, {-9, -2}};
    struct range_vector ranges = {items, COUNT_OF(items)};
    uint64_t words[WORDS], seed = 3;
    uint32_t expected[WORDS], found[WORDS];
    size_t count = 0;
    for (uint32_t i = 0; i < WORDS; i++) {
        struct range near = items[next_random(&seed) % COUNT_OF(items)];
        words[i] = near.start - 6 + next_random(&seed) % 20;
        if (i < USED && range_holds(near, words[i]))
            expected[count++] = i;
    }
    word_matcher *const *matchers;
    for (size_t left = word_matchers(&matchers); left > 0; left--) {
        assert_int_equal(search_words(*matchers++, words, USED, &ranges, found), count);
        assert_memory_equal(found, expected, count * sizeof(*found));
    }
}

static const char *awaiters_from_memo(__attribute__((unused)) struct model *model,
                                      struct coroutine *coroutine, struct address_vector *out)
{
    if (coroutine->memo[0])
        vector_push(out, coroutine->memo[0]);
    return NULL;
}

static const struct model_ops ops = {.awaiters = awaiters_from_memo};
static struct model model = {&ops};
static const struct coroutine_type type = {&model, "f", 48};
static const struct suspend_point points[2] = {{&type, "a"}, {&type, "b"}};

static uint64_t address_of(uint64_t index)
{
    return 0x1000 + index * 64;
}

struct world {
    struct frame_table table;
    struct snapshot snapshot;
    struct chain_groups groups;
};

static void add(struct world *world, unsigned point, uint64_t parent)
{
    vector_push(&world->table.frames,
                (struct coroutine){address_of(world->table.frames.count), &points[point],
                                   .memo = {parent}, .state = COROUTINE_SUSPENDED});
}

static void link_world(struct world *world)
{
    uint32_t near;
    frame_table_index(&world->table);
    snapshot_init(&world->snapshot, &world->table, &near);
    chain_groups_init(&world->groups, &world->snapshot);
}

static void world_deinit(struct world *world)
{
    chain_groups_deinit(&world->groups);
    snapshot_deinit(&world->snapshot);
    frame_table_deinit(&world->table);
}

static void identical_chains_merge(__attribute__((unused)) void **state)
{
    SCOPED(world_deinit) struct world world = {0};
    for (uint64_t chain = 0; chain < 100; chain++) {
        add(&world, chain % 4 == 0, address_of(chain * 2 + 1));
        add(&world, 0, 0);
    }
    link_world(&world);
    assert_int_equal(world.groups.ranked.count, 2);
    assert_int_equal(world.groups.paths.items[world.groups.ranked.items[0]].chain_count, 75);
    assert_int_equal(world.groups.paths.items[world.groups.ranked.items[1]].chain_count, 25);
    assert_int_equal(snapshot_find_holder(&world.snapshot, address_of(77) + 47), 77);
    assert_int_equal(snapshot_find_holder(&world.snapshot, address_of(77) + 48), NO_COROUTINE);
}

static void a_deep_chain_needs_no_deep_stack(__attribute__((unused)) void **state)
{
    enum {
        DEPTH = 200000
    };
    SCOPED(world_deinit) struct world world = {0};
    for (uint64_t i = 1; i <= DEPTH; i++)
        add(&world, 0, i < DEPTH ? address_of(i) : 0);
    link_world(&world);
    assert_int_equal(world.groups.ranked.count, 1);
    assert_int_equal(world.groups.paths.items[world.groups.ranked.items[0]].depth, DEPTH);
    SCOPED_FREE uint32_t *roots = snapshot_roots(&world.snapshot);
    assert_int_equal(roots[0], DEPTH - 1);
}

static void random_links_leave_no_cycle_and_lose_no_link(__attribute__((unused)) void **state)
{
    enum {
        FRAMES = 300
    };
    for (uint64_t round = 1; round <= 20; round++) {
        uint64_t seed = round;
        SCOPED(world_deinit) struct world world = {0};
        for (int i = 0; i < FRAMES; i++)
            add(&world, 0, address_of(next_random(&seed) % (FRAMES + 3)));
        link_world(&world);
        const struct snapshot *snapshot = &world.snapshot;
        for (uint32_t i = 0; i < FRAMES; i++) {
            uint32_t root = i;
            for (int steps = 0; snapshot->parents[root] != NO_COROUTINE; steps++) {
                assert_true(steps < FRAMES);
                root = snapshot->parents[root];
            }
            assert_non_null(snapshot_broken_reason(snapshot, root));
            SCOPED(vector_deinit) struct address_vector awaiters = {0};
            snapshot_awaiters(snapshot, i, &awaiters);
            assert_int_equal(awaiters.count, snapshot->coroutines[i].memo[0] < address_of(FRAMES));
        }
    }
}

static void nested_frames_share_an_address(__attribute__((unused)) void **state)
{
    enum {
        CHAINS = 40
    };
    SCOPED(world_deinit) struct world world = {0};
    SCOPED(vector_deinit) struct coroutine_vector inner = {0};
    for (uint64_t i = 0; i < CHAINS; i++) {
        add(&world, 0, 0);
        for (unsigned suffix = 3; suffix >= 2; suffix--)
            vector_push(&inner,
                        (struct coroutine){
                            address_with_suffix(address_of(i), suffix), &points[1],
                            .memo = {address_with_suffix(address_of(i), suffix == 3 ? 2 : 0)},
                            .state = COROUTINE_SUSPENDED});
    }
    frame_table_merge(&world.table, &inner);
    link_world(&world);
    for (uint32_t i = 0; i < CHAINS; i++) {
        uint32_t outermost = 3 * i, innermost = outermost + 2;
        assert_int_equal(snapshot_find(&world.snapshot, address_of(i)), outermost);
        assert_int_equal(snapshot_find_holder(&world.snapshot, address_of(i) + 8), innermost);
        assert_int_equal(world.snapshot.parents[innermost], outermost + 1);
        assert_int_equal(world.snapshot.parents[outermost + 1], outermost);
    }
    assert_string_equal(address_text(world.snapshot.coroutines[2].address).chars, "0x1000/3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_matcher_finds_the_same_words),
        cmocka_unit_test(identical_chains_merge),
        cmocka_unit_test(a_deep_chain_needs_no_deep_stack),
        cmocka_unit_test(random_links_leave_no_cycle_and_lose_no_link),
        cmocka_unit_test(nested_frames_share_an_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
