// Builds a snapshot's await graph. Only the inspection uses this.
#pragma once

#include "snapshot/frame_table.h"

// The table must outlive the snapshot, unchanged. `*near` is kept at the frame being linked,
// for the finder that the models will call.
void snapshot_init(struct snapshot *snapshot, struct frame_table *table, uint32_t *near);
void snapshot_deinit(struct snapshot *snapshot);
