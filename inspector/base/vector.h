// A growing array: `struct thing_vector { VECTOR_OF(struct thing); };`. Start from {0}.
// Adding an item may move them all. The macros evaluate their vector more than once.
#pragma once

#include "base/alloc.h"

#define VECTOR_OF(type)                                                                            \
    type *items;                                                                                   \
    size_t count, capacity

struct address_vector {
    VECTOR_OF(uint64_t);
};

NEVER_NULL void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

// Takes a pointer to any vector, so it also serves as SCOPED(vector_deinit).
void vector_deinit(void *vector);

// Room for `extra` more items.
#define vector_reserve(vector, extra)                                                              \
    ((vector)->count + (extra) <= (vector)->capacity                                               \
         ? (void)0                                                                                 \
         : (void)((vector)->items =                                                                \
                      vector_grow((vector)->items, &(vector)->capacity, (vector)->count + (extra), \
                                  sizeof(__typeof__(*(vector)->items)))))

#define vector_push(vector, ...)                                                                   \
    do {                                                                                           \
        __typeof__(*(vector)->items) pushed_item = __VA_ARGS__;                                    \
        vector_reserve(vector, 1);                                                                 \
        (vector)->items[(vector)->count++] = pushed_item;                                          \
    } while (0)

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

// Declares `item` as a pointer to each in turn.
#define vector_each(item, vector)                                                                  \
    for (__typeof__(*(vector)->items) *(item) = (vector)->items;                                   \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define vector_sort(vector, compare)                                                               \
    ((vector)->count > 1                                                                           \
         ? qsort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare)  \
         : (void)0)

// In an array sorted by a uint64_t member at `key_offset`: how many items have a key <= `key`.
static inline size_t count_up_to(const void *items, size_t count, size_t item_size,
                                 size_t key_offset, uint64_t key)
{
    size_t low = 0, high = items ? count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_size + key_offset) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// In a vector sorted by its items' `member`: the last item whose member is <= `key`, or NULL.
#define vector_floor(vector, member, key)                                                          \
    ({                                                                                             \
        size_t floor_count =                                                                       \
            count_up_to((vector)->items, (vector)->count, sizeof(*(vector)->items),                \
                        offsetof(__typeof__(*(vector)->items), member), key);                      \
        floor_count > 0 ? &(vector)->items[floor_count - 1] : NULL;                                \
    })

// Addresses from `start` up to, but without, `end`.
struct range {
    uint64_t start, end;
};

struct range_vector {
    VECTOR_OF(struct range);
};

static inline bool range_holds(struct range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

static inline uint64_t ranges_total_size(const struct range *ranges, size_t count)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += ranges[i].end - ranges[i].start;
    return size;
}

// Appends a range that starts no lower than the last one, or extends that if they touch or overlap.
// An empty one is dropped.
void ranges_append(struct range_vector *ranges, struct range range);

// For qsort, on any item whose first member is the uint64_t to sort by.
int compare_leading_u64(const void *a, const void *b);
