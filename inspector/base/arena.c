#include "base/arena.h"

#include <stdalign.h>
#include <string.h>

#include "base/text.h"

enum {
    BLOCK_SIZE = 32 * KIB
};

struct arena_block {
    struct arena_block *next;
    alignas(max_align_t) char bytes[];
};

void arena_deinit(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}

static char *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = must_allocate(1, sizeof(*block) + size);
    block->next = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > PTRDIFF_MAX)
        out_of_memory();
    total = align_up(max_u64(total, 1), alignof(max_align_t));
    if (total > BLOCK_SIZE / 4)
        return add_block(arena, total);
    if (!arena->next || total > (size_t)(arena->end - arena->next)) {
        arena->next = add_block(arena, BLOCK_SIZE);
        arena->end = arena->next + BLOCK_SIZE;
    }
    arena->next += total;
    return arena->next - total;
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = arena_allocate(arena, count, size);
    return count > 0 ? memcpy(copy, items, count * size) : copy;
}

char *arena_substring(struct arena *arena, const char *chars, size_t length)
{
    char *copy = arena_allocate(arena, length + 1, 1);
    return length > 0 ? memcpy(copy, chars, length) : copy;
}

char *arena_string(struct arena *arena, const char *string)
{
    return string ? arena_substring(arena, string, strlen(string)) : NULL;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    SCOPED(text_deinit) struct text text = {0};
    text_format_rest(&text, format);
    return arena_substring(arena, text.chars, text.length);
}
