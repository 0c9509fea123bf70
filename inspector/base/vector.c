#include "base/vector.h"

#include <string.h>

void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    *capacity = max_u64(max_u64(needed, 8), *capacity * 2);
    return must_resize(items, *capacity, item_size);
}

void vector_deinit(void *vector)
{
    // Copied as bytes, since the vector's real type is unknown here.
    struct {
        VECTOR_OF(void);
    } any;
    memcpy(&any, vector, sizeof(any));
    free(any.items);
    memset(vector, 0, sizeof(any));
}

int compare_leading_u64(const void *a, const void *b)
{
    return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

void ranges_append(struct range_vector *ranges, struct range range)
{
    if (range.start >= range.end)
        return;
    if (ranges->count > 0 && range.start >= vector_last(ranges)->start &&
        range.start <= vector_last(ranges)->end)
        vector_last(ranges)->end = max_u64(vector_last(ranges)->end, range.end);
    else
        vector_push(ranges, range);
}
