// Allocation that cannot fail: with no memory left, the process says so and exits with status 2.
// Bound a size that comes from the target before passing it here. Release with free().
#pragma once

#include <stdlib.h>

#include "base/macros.h"

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

NEVER_NULL void *must_allocate(size_t count, size_t size); // zeroed
NEVER_NULL void *must_resize(void *block, size_t count, size_t size);
NEVER_NULL char *must_copy_string(const char *string);
NEVER_NULL char *must_format(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void out_of_memory(void);

// The limit that `ulimit -v` or `ulimit -d` sets, in bytes; 0 if there is none. Memory that is only
// reserved counts towards it.
uint64_t memory_limit(void);

// Not zeroed. On some processors the kernel copies pages five times more slowly to a buffer that
// starts a few bytes into a page, as malloc's large blocks do.
NEVER_NULL void *must_allocate_pages(size_t count);

#define NEW(type) ((type *)must_allocate(1, sizeof(type)))

static inline void free_pointee(void *pointer)
{
    free(*(void **)pointer);
}

#define SCOPED_FREE SCOPED(free_pointee)
