#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/activity.h"

uint64_t memory_limit(void)
{
    struct rlimit space, data;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    uint64_t limit = min_u64(space.rlim_cur, data.rlim_cur);
    return limit == RLIM_INFINITY ? 0 : limit;
}

void out_of_memory(void)
{
    // Damaged input makes parsers ask for too much: let the supervisor try without that file.
    if (activity_is_under_way())
        abort();
    if (memory_limit())
        fprintf(stderr,
                "coro: out of memory under the limit of %ju MiB; raise it with ulimit -v or -d\n",
                (uintmax_t)(memory_limit() / MIB));
    else
        fputs("coro: out of memory; free some, and try again\n", stderr);
    _exit(2);
}

static void *checked(void *block)
{
    if (!block)
        out_of_memory();
    return block;
}

// Taking a large array's page faults one small page at a time costs more than filling it.
static void *with_huge_pages(void *block, size_t size)
{
    if (size >= 3 * MIB)
        madvise((char *)block - (uintptr_t)block % PAGE_BYTES, size + (uintptr_t)block % PAGE_BYTES,
                MADV_HUGEPAGE);
    return block;
}

void *must_allocate(size_t count, size_t size)
{
    return with_huge_pages(checked(calloc(max_u64(count, 1), max_u64(size, 1))), count * size);
}

void *must_resize(void *block, size_t count, size_t size)
{
    return with_huge_pages(checked(reallocarray(block, max_u64(count, 1), max_u64(size, 1))),
                           count * size);
}

void *must_allocate_pages(size_t count)
{
    return checked(aligned_alloc(PAGE_BYTES, count * PAGE_BYTES));
}

char *must_copy_string(const char *string)
{
    return checked(strdup(string));
}

char *must_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *result;
    if (vasprintf(&result, format, arguments) < 0)
        out_of_memory();
    va_end(arguments);
    return result;
}
