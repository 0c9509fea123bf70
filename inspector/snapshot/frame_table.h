// The frames that a scan found, by address, with quick look-up. Start from {0}.
#pragma once

#include "snapshot/snapshot.h"

struct frame_table {
    // A frame with no point has been dropped, and goes at the next frame_table_compact().
    struct coroutine_vector frames;
    struct address_vector
        samples; // the address_order() of every few: small enough to stay in the cache
};

void frame_table_deinit(struct frame_table *table);

// Call after changing which frames there are.
void frame_table_index(struct frame_table *table);

// Removes dropped frames from an indexed table. None lies before `first`.
void frame_table_compact(struct frame_table *table, uint32_t first);

// Adds frames, which replace any at the same address, to an indexed table. Uses up `more`.
void frame_table_merge(struct frame_table *table, struct coroutine_vector *more);

// The same for frames that are sorted but in no table. Returns whether any was new.
bool frames_merge(struct coroutine_vector *frames, struct coroutine_vector *more);

// The last frame at or below an address, or NO_COROUTINE.
uint32_t frame_table_floor(const struct frame_table *table, uint64_t address);

// The frame at an address, or NO_COROUTINE. Quickest if it is close to the index `near`.
uint32_t frame_table_find(const struct frame_table *table, uint64_t address, uint32_t near);

// The innermost frame that holds an address, or NO_COROUTINE.
uint32_t frame_table_holder(const struct frame_table *table, uint64_t address);
