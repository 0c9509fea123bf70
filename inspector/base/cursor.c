#include "base/cursor.h"

static uint64_t read_leb128(struct cursor *cursor, unsigned *bits)
{
    uint64_t value = 0, byte;
    *bits = 0;
    do {
        byte = cursor_unsigned(cursor, 1);
        if (*bits < 64) {
            value |= (byte & 0x7f) << *bits;
            *bits += 7;
        }
    } while (byte & 0x80);
    return cursor->failed ? 0 : value;
}

uint64_t cursor_uleb128(struct cursor *cursor)
{
    unsigned bits;
    return read_leb128(cursor, &bits);
}

int64_t cursor_sleb128(struct cursor *cursor)
{
    unsigned bits;
    uint64_t value = read_leb128(cursor, &bits);
    return sign_extend(value, bits);
}

const char *cursor_string(struct cursor *cursor)
{
    size_t length = cursor->left > 0 ? strnlen((const char *)cursor->next, cursor->left) : 0;
    return (const char *)cursor_take(cursor, length + 1);
}
