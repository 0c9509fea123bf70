// What corolib's unit tests share: an allocator that counts and can fail, and a log of events.
#pragma once

#include "unit.h"

#include <corolib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
    long allocations, live_bytes;
    long failing; // the allocation with this number, from 1, fails
    char log[1024];
} checks;

static void *counting_allocate(size_t size, size_t alignment, void *context)
{
    (void)context;
    void *block = NULL;
    if (++checks.allocations == checks.failing ||
        posix_memalign(&block, alignment < sizeof(block) ? sizeof(block) : alignment, size) != 0)
        return NULL;
    checks.live_bytes += (long)size;
    return block;
}

static void counting_release(void *block, size_t size, void *context)
{
    (void)context;
    checks.live_bytes -= (long)size;
    free(block);
}

static int start_checks(void **state)
{
    (void)state;
    memset(&checks, 0, sizeof(checks));
    coro_set_allocator(&(coro_allocator){counting_allocate, counting_release, NULL});
    return 0;
}

static int end_checks(void **state)
{
    (void)state;
    coro_set_allocator(NULL);
    return checks.live_bytes != 0;
}

#define CHECKED_TEST(test) cmocka_unit_test_setup_teardown(test, start_checks, end_checks)
#define TEST(name) static void name(void **state __attribute__((unused)))

// Appends a word to the log.
#define NOTE(...)                                                                                  \
    do {                                                                                           \
        size_t length = strlen(checks.log);                                                        \
        if (length > 0 && length < sizeof(checks.log) - 1)                                         \
            checks.log[length++] = ' ';                                                            \
        snprintf(checks.log + length, sizeof(checks.log) - length, __VA_ARGS__);                   \
    } while (0)

// Checks what was logged since the last check.
#define EXPECT_LOG(expected)                                                                       \
    do {                                                                                           \
        assert_string_equal(checks.log, expected);                                                 \
        checks.log[0] = '\0';                                                                      \
    } while (0)

// Runs a frame to its end, and gives its status.
static inline int finish(coro_header *frame)
{
    int status;
    while ((status = coro_resume(frame)) == CORO_SUSPENDED)
        continue;
    return status;
}
