#include "base/arena.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/vector.h"
#include "base/warning.h"
#include "unit.h"

static void pairs_of_nearby_numbers_have_distinct_hashes(__attribute__((unused)) void **state)
{
    const uint64_t bases[][2] = {{0, 0}, {0x555555555000, 0x555555600000}, {0x7ffff0000000, 0}};
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        SCOPED(map_deinit) struct map seen = {0};
        for (uint64_t first = 0; first < 300; first++)
            for (uint64_t second = 0; second < 300; second++)
                assert_true(map_add(&seen, hash_mix(bases[i][0] + first, bases[i][1] + second)));
    }
}

static void map_agrees_with_an_array(__attribute__((unused)) void **state)
{
    enum {
        KEYS = 3000
    };
    static uint64_t expected[KEYS];
    SCOPED(map_deinit) struct map map = {0};
    uint64_t seed = 1, distinct = 0;
    for (int i = 0; i < KEYS; i++) {
        uint64_t key = next_random(&seed) % KEYS;
        distinct += expected[key]++ == 0;
        map_insert(&map, key << 40)->number++;
    }
    assert_int_equal(map.count, distinct);
    for (uint64_t key = 0; key < KEYS; key++) {
        const struct map_entry *entry = map_find(&map, key << 40);
        assert_int_equal(entry ? entry->number : 0, expected[key]);
    }
}

static void floor_finds_the_last_item_not_above(__attribute__((unused)) void **state)
{
    SCOPED(vector_deinit) struct range_vector ranges = {0};
    assert_null(vector_floor(&ranges, start, 5));
    for (uint64_t start = 10; start <= 1000; start += 10)
        vector_push(&ranges, (struct range){start, start + 1});
    assert_null(vector_floor(&ranges, start, 9));
    for (uint64_t key = 10; key < 1100; key++)
        assert_ptr_equal(vector_floor(&ranges, start, key),
                         &ranges.items[min_u64(key, 1000) / 10 - 1]);
}

static void arena_gives_zeroed_aligned_blocks(__attribute__((unused)) void **state)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    uint64_t seed = 2;
    for (int i = 0; i < 200; i++) {
        size_t size = 1 + next_random(&seed) % 20000;
        uint8_t *block = arena_allocate(&arena, size, 1);
        assert_int_equal((uintptr_t)block % 16, 0);
        assert_int_equal(block[0] | block[size - 1], 0);
        memset(block, 0xff, size);
    }
}

static void cursor_stays_failed_after_its_end(__attribute__((unused)) void **state)
{
    static const uint8_t bytes[] = {0xe5, 0x8e, 0x26, 0x7f, 0xfe, 0xff, 'o', 'k', 0, 'n', 'o'};
    struct cursor cursor = cursor_over(bytes, sizeof(bytes));
    assert_int_equal(cursor_uleb128(&cursor), 624485);
    assert_int_equal(cursor_sleb128(&cursor), -1);
    assert_int_equal(cursor_signed(&cursor, 2), -2);
    assert_string_equal(cursor_string(&cursor), "ok");
    assert_false(cursor.failed);
    assert_null(cursor_string(&cursor));
    assert_int_equal(cursor_unsigned(&cursor, 1), 0);
    assert_true(cursor.failed);
}

static void escaping_leaves_only_text(__attribute__((unused)) void **state)
{
    static const char *const cases[][2] = {
        {"caf\xc3\xa9 \xe6\x97\xa5", "caf\xc3\xa9 \xe6\x97\xa5"},
        {"\033[2J\n\x7f", "\\033[2J\\n\\177"},
        {"\xc2\x9b", "\\302\\233"},          // the one-character form of ESC [
        {"\xe2\x80\xae", "\\342\\200\\256"}, // right-to-left override
        {"\xff\xc3", "\\377\\303"},
        {"a\"b\\", "a\\\"b\\\\"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED(text_deinit) struct text text = {0};
        text_append_escaped(&text, cases[i][0], strlen(cases[i][0]), '"');
        assert_string_equal(text.chars, cases[i][1]);
    }
}

static void warnings_are_unique_and_bounded(__attribute__((unused)) void **state)
{
    warning_add("same");
    warning_add("%s", "same");
    assert_int_equal(warning_count(), 1);
    for (int i = 0; i < 1000; i++)
        warning_add("number %d", i);
    assert_in_range(warning_count(), 10, 100);
    assert_string_equal(warning_at(warning_count() - 1), "more warnings are left out");
    warnings_clear();
}

static void count_visit(void *context, size_t index, __attribute__((unused)) size_t worker)
{
    ((int *)context)[index]++;
}

static void parallel_for_visits_each_index_once(__attribute__((unused)) void **state)
{
    static int visits[10000];
    parallel_for(COUNT_OF(visits), count_visit, visits);
    for (size_t i = 0; i < COUNT_OF(visits); i++)
        assert_int_equal(visits[i], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(pairs_of_nearby_numbers_have_distinct_hashes),
        cmocka_unit_test(floor_finds_the_last_item_not_above),
        cmocka_unit_test(arena_gives_zeroed_aligned_blocks),
        cmocka_unit_test(cursor_stays_failed_after_its_end),
        cmocka_unit_test(escaping_leaves_only_text),
        cmocka_unit_test(warnings_are_unique_and_bounded),
        cmocka_unit_test(parallel_for_visits_each_index_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
