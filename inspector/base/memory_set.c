#include "base/memory_set.h"

enum {
    GROUP_PIECES = 64
};

void memory_set_deinit(struct memory_set *set)
{
    map_deinit(&set->groups);
}

bool memory_set_add(struct memory_set *set, struct range range)
{
    bool is_any_new = false;
    for (uint64_t piece = range.start / MEMORY_PIECE;
         range.start < range.end && piece <= (range.end - 1) / MEMORY_PIECE; piece++) {
        uint64_t *bits = &map_insert(&set->groups, piece / GROUP_PIECES)->number;
        uint64_t bit = UINT64_C(1) << piece % GROUP_PIECES;
        is_any_new |= !(*bits & bit);
        *bits |= bit;
    }
    return is_any_new;
}

bool memory_set_holds(const struct memory_set *set, uint64_t address)
{
    uint64_t piece = address / MEMORY_PIECE;
    const struct map_entry *group = map_find(&set->groups, piece / GROUP_PIECES);
    return group && group->number >> piece % GROUP_PIECES & 1;
}

void memory_set_ranges(const struct memory_set *set, uint64_t alignment, struct range_vector *out)
{
    SCOPED(vector_deinit) struct {
        VECTOR_OF(struct map_entry);
    } groups = {0};
    map_each (group, &set->groups)
        vector_push(&groups, *group);
    vector_sort(&groups, compare_leading_u64);
    vector_each (group, &groups) {
        for (uint64_t bits = group->number; bits; bits &= bits - 1) {
            uint64_t start = (group->key * GROUP_PIECES + __builtin_ctzll(bits)) * MEMORY_PIECE;
            ranges_append(out, (struct range){align_down(start, alignment),
                                              align_up(start + MEMORY_PIECE, alignment)});
        }
    }
}
