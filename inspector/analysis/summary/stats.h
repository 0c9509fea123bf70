// What takes the memory, and what the most coroutines wait for.
#pragma once

#include "analysis/summary/census.h"
#include "analysis/summary/chain_heap.h"
#include "analysis/waits/waiters.h"

struct function_stats {
    const struct coroutine_type *type;
    uint64_t count, bytes;
    uint64_t nested_count; // frames that lie in another, whose bytes include theirs
    struct {
        VECTOR_OF(struct site);
    } sites;         // the fullest first
    bool has_stacks; // it runs as fibers, and `bytes` is what they reserve
    uint64_t stack_used, most_stack_used;
};

struct large_frame {
    const struct function_stats *function;
    const struct layout_member *members; // the largest first
    size_t member_count;
};

// It lasts no longer than the snapshot that it was made from.
struct stats {
    uint64_t count, bytes; // nested frames' bytes count once
    uint64_t by_state[COROUTINE_FINISHED + 1];
    uint64_t inferred_count, unsized_count;
    struct {
        VECTOR_OF(struct function_stats);
    } functions; // those with the most bytes first
    struct {
        VECTOR_OF(struct large_frame);
    } largest;
    struct chain_heap heap;
    struct awaited_objects objects;
    size_t object_count; // also those left out
    struct arena arena;
};

// `limit` bounds the largest frames and the objects. The target must be paused.
void stats_init(struct stats *stats, struct inspection *inspection, size_t limit);
void stats_deinit(struct stats *stats);
