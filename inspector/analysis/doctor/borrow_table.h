// Where does each borrow of each resting frame point? With many frames, they are read in one pass
// on several threads, which also shows the heap the blocks that it will be asked about.
#pragma once

#include "analysis/doctor/borrows.h"

struct borrow_table {
    struct inspection *inspection;
    const struct snapshot *snapshot;
    struct map by_point;
    uint32_t *firsts; // for each frame, an index into `addresses`; NULL if they are read one by one
    uint64_t *addresses;
};

// What a point's frames borrow, and the frame that this was found in.
struct point_borrows {
    struct borrows borrows;
    uint32_t frame;
};

// The table lasts as long as the snapshot and the arena.
void borrow_table_init(struct borrow_table *table, struct forecaster *forecaster,
                       const struct snapshot *snapshot, struct arena *arena);
void borrow_table_deinit(struct borrow_table *table);

// NULL for a frame that is not surely at rest, or has a stack of its own.
const struct point_borrows *borrow_table_at(const struct borrow_table *table, uint32_t frame);

// The address that one of those has in the frame, or 0.
uint64_t borrow_table_address(const struct borrow_table *table, uint32_t frame,
                              const struct point_borrows *point, size_t number);
