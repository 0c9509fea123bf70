// The reader against memory whose every byte is known.
#include "target/backend.h"
#include "unit.h"

#define BASE (64 * MIB)
#define END (BASE + 8 * MIB + 100) // within a page, as in a core that is cut short
#define GAP (BASE + 3 * MIB)       // one page that cannot be read

static size_t read_count;

static bool is_readable(uint64_t address)
{
    return address >= BASE && address < END && align_down(address, PAGE_BYTES) != GAP;
}

static uint8_t byte_at(uint64_t address)
{
    return address % 5000 == 0 ? 0 : 1 + (address * 31 + address / PAGE_BYTES) % 255;
}

static size_t mock_read(__attribute__((unused)) struct target *target, uint64_t address,
                        void *buffer, size_t size)
{
    read_count++;
    size_t done = 0;
    for (; done < size && is_readable(address + done); done++)
        ((uint8_t *)buffer)[done] = byte_at(address + done);
    return done;
}

static void mock_close(__attribute__((unused)) struct target *target)
{
}

static int open_mock(void **state)
{
    static const struct target_backend backend = {.read = mock_read, .close = mock_close};
    struct target *target = target_create(TARGET_CORE, &(struct target_options){0}, &backend, NULL);
    vector_push(&target->regions, (struct region){BASE, align_up(END, PAGE_BYTES)});
    read_count = 0;
    *state = target;
    return 0;
}

static int close_mock(void **state)
{
    target_close(*state);
    return 0;
}

static void check_read(struct target *target, uint64_t address, size_t size)
{
    static uint8_t expected[20 * KIB], got[sizeof(expected)];
    bool whole = mock_read(target, address, expected, size) == size;
    assert_int_equal(target_read(target, address, got, size), whole);
    if (whole)
        assert_memory_equal(got, expected, size);
}

static void walks_and_jumps_read_what_is_there(void **state)
{
    static const uint64_t landmarks[] = {BASE, GAP, GAP + PAGE_BYTES, END, BASE + 2 * MIB, 0};
    uint64_t seed = 1, address = BASE, step = 0;
    for (int i = 0; i < 10000; i++) {
        if (next_random(&seed) % 50 == 0) {
            address = landmarks[next_random(&seed) % COUNT_OF(landmarks)];
            step = next_random(&seed) % 8000 - 4000;
            address -= next_random(&seed) % 40 * step;
        }
        address += step;
        check_read(*state, address, 1 + next_random(&seed) % (i % 100 == 0 ? 20 * KIB : 64));
    }
}

static void walks_up_and_down_at_once_are_read_ahead(void **state)
{
    for (uint64_t done = 0, word; done < MIB; done += 64) {
        assert_true(target_read_word(*state, BASE + done, &word));
        assert_true(target_read_word(*state, BASE + 8 * MIB - 64 - done, &word));
    }
    assert_in_range(read_count, 2, 2 * MIB / PAGE_BYTES / 10);
}

static void a_loan_outlasts_reads_elsewhere(void **state)
{
    struct target *target = *state;
    uint64_t lent = 42, word;
    reader_lend(target->reader, BASE + 16, &lent, sizeof(lent));
    check_read(target, BASE + MIB, 8);
    assert_true(target_read_word(target, BASE + 16, &word));
    assert_int_equal(word, lent);
    reader_lend(target->reader, 0, NULL, 0);
    check_read(target, BASE + 16, 8);
}

static void check_string(struct target *target, uint64_t address, size_t limit, enum string_end end,
                         size_t length)
{
    SCOPED(text_deinit) struct text text = {0};
    assert_int_equal(reader_string(target->reader, address, limit, &text), end);
    assert_int_equal(text.length, length);
}

static void strings_say_how_they_ended(void **state)
{
    uint64_t start = BASE - BASE % 5000 + 5001;
    check_string(*state, start, 9000, STRING_WHOLE, 4999);
    check_string(*state, start, 4999, STRING_WHOLE, 4999);
    check_string(*state, start, 4998, STRING_TOO_LONG, 4998);
    check_string(*state, END - 10, 100, STRING_UNREADABLE, 10);
    check_string(*state, UINT64_MAX, 100, STRING_UNREADABLE, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(walks_and_jumps_read_what_is_there, open_mock, close_mock),
        cmocka_unit_test_setup_teardown(walks_up_and_down_at_once_are_read_ahead, open_mock,
                                        close_mock),
        cmocka_unit_test_setup_teardown(a_loan_outlasts_reads_elsewhere, open_mock, close_mock),
        cmocka_unit_test_setup_teardown(strings_say_how_they_ended, open_mock, close_mock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
