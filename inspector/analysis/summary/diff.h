// What changed between two sets of coroutines, each from a target or from a saved list.
// Start from {0}, add to both sides, then compare.
#pragma once

#include "base/map.h"
#include "runtime/operations.h"
#include "snapshot/inspection.h"

enum side {
    SIDE_BEFORE,
    SIDE_AFTER,
    SIDE_COUNT,
};

// A suspend point and a state, by name, since the two sides share nothing else. Any string may be
// NULL, and all are untrusted.
struct named_point {
    const char *function, *state, *label;
    struct source_place place;
    struct library_operation operation; // with no library at a point of the user's
};

struct point_change {
    struct named_point point;
    uint64_t counts[SIDE_COUNT], bytes[SIDE_COUNT];
    uint64_t inferred_count;       // on either side: those that may be dead
    struct address_vector unmoved; // those here, at the same address, on both sides
};

struct diff_entry {
    uint64_t address;
    uint32_t point;
};

struct diff {
    struct {
        VECTOR_OF(struct point_change);
    } points; // once compared: those that grew most first
    struct {
        VECTOR_OF(struct diff_entry);
    } entries[SIDE_COUNT];
    uint64_t counts[SIDE_COUNT], bytes[SIDE_COUNT], unmoved_count;
    uint64_t probably_dead; // on both sides together; they are in no other count
    struct map points_by_hash;
    struct arena arena;
};

// The strings are copied.
uint32_t diff_intern_point(struct diff *diff, const struct named_point *point);
void diff_add(struct diff *diff, enum side side, struct diff_entry entry, uint64_t size,
              bool is_inferred);
void diff_add_snapshot(struct diff *diff, enum side side, struct inspection *inspection);

void diff_compare(struct diff *diff);
// Then: merges the points of each library operation into one, which has no state.
void diff_fold_libraries(struct diff *diff);
void diff_deinit(struct diff *diff);

static inline int64_t point_growth(const struct point_change *change)
{
    return (int64_t)(change->counts[SIDE_AFTER] - change->counts[SIDE_BEFORE]);
}
