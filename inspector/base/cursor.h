// Reads untrusted little-endian bytes without running past their end. A read that would do so
// gives zeros and sets `failed`, which stays set: check it once, after a run of reads.
#pragma once

#include <string.h>

#include "base/macros.h"

struct cursor {
    const uint8_t *next; // borrowed
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.next = bytes, .left = size};
}

// Steps over `size` bytes and returns them, or NULL.
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor->left) {
        *cursor = (struct cursor){.failed = true};
        return NULL;
    }
    const uint8_t *bytes = cursor->next;
    cursor->next = size > 0 ? bytes + size : bytes;
    cursor->left -= size;
    return bytes;
}

// Steps over `size` bytes, and returns a cursor over them.
static inline struct cursor cursor_part(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    return cursor->failed ? *cursor : cursor_over(bytes, size);
}

static inline bool cursor_copy(struct cursor *cursor, void *out, size_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(out, bytes, size);
    else
        memset(out, 0, size);
    return bytes != NULL;
}

// An integer of 1 to 8 bytes.
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    if (size > sizeof(value))
        cursor->failed = true;
    else
        cursor_copy(cursor, &value, size);
    return value;
}

static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
    if (bits == 0 || bits >= 64)
        return (int64_t)value;
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
    return sign_extend(cursor_unsigned(cursor, size), (unsigned)size * 8);
}

uint64_t cursor_uleb128(struct cursor *cursor);
int64_t cursor_sleb128(struct cursor *cursor);

// A string whose NUL lies within the bytes, or NULL.
const char *cursor_string(struct cursor *cursor);
