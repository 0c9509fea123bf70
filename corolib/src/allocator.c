#include "internal.h"

#include <stdlib.h>

static coro_allocator hooks;

void coro_set_allocator(const coro_allocator *allocator)
{
    hooks = allocator ? *allocator : (coro_allocator){0};
}

void *coro_allocate(size_t size, size_t alignment)
{
    if (hooks.allocate)
        return hooks.allocate(size, alignment, hooks.context);
    return alignment <= _Alignof(max_align_t) ? malloc(size) : aligned_alloc(alignment, size);
}

void coro_release(void *block, size_t size)
{
    if (hooks.allocate)
        hooks.release(block, size, hooks.context);
    else
        free(block);
}
