// Suspended chains, merged where their functions and suspend points are the same.
#pragma once

#include "snapshot/snapshot.h"

// One distinct way from an outermost coroutine inwards. Paths form a tree.
struct chain_path {
    uint32_t outer;       // the path without its innermost frame, or NO_PATH; always an earlier one
    uint32_t member;      // a coroutine that stands here: the innermost of a chain, if any is
    uint32_t depth;       // 1 for an outermost frame
    uint32_t frame_count; // the coroutines that stand here
    uint32_t chain_count; // those of them that are the innermost of a suspended chain
    uint32_t inferred_count; // those chains whose innermost coroutine may be dead
};

#define NO_PATH UINT32_MAX

struct chain_groups {
    struct {
        VECTOR_OF(struct chain_path);
    } paths;
    uint32_t *path_of; // for each coroutine of the snapshot, whatever its state
    // The paths at which chains end, those with the most chains first.
    struct {
        VECTOR_OF(uint32_t);
    } ranked;
};

// Takes time in step with the number of coroutines, however deep their chains are.
void chain_groups_init(struct chain_groups *groups, const struct snapshot *snapshot);
void chain_groups_deinit(struct chain_groups *groups);

// The frame that names a chain: the user's innermost, from this one outwards; else this one.
uint32_t snapshot_users_frame(const struct snapshot *snapshot, uint32_t innermost);
