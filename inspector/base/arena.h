// Memory that is released all at once. Start from {0}. For one thread at a time.
#pragma once

#include "base/alloc.h"

struct arena {
    struct arena_block *blocks;
    char *next, *end;
};

void arena_deinit(struct arena *arena);

NEVER_NULL void *arena_allocate(struct arena *arena, size_t count, size_t size); // zeroed
NEVER_NULL void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size);
NEVER_NULL char *arena_substring(struct arena *arena, const char *chars, size_t length);
NEVER_NULL char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_string(struct arena *arena, const char *string); // NULL gives NULL

#define ARENA_NEW(arena, type) ((type *)arena_allocate(arena, 1, sizeof(type)))
