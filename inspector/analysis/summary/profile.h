// Merged chains as plain text and numbers, which outlast a snapshot, so that many samples of a
// process can be added up. Start from {0}.
#pragma once

#include "analysis/edges.h"
#include "base/map.h"
#include "runtime/operations.h"
#include "snapshot/inspection.h"

// Strings are untrusted.
struct profile_frame {
    const char *function; // NULL if unknown
    const char *label;    // the state label or "running"; NULL in a native frame
    struct source_place place;
    bool is_line_inferred;
    uint64_t skipped; // if not 0, it stands for that many frames in the middle of a long chain
    struct library_operation operation; // with no library in a frame of the user's
    uint64_t folded;                    // if not 0, it stands for that many frames of libraries
};

struct profile_stack {
    uint64_t count;          // of chains, over all samples
    uint64_t inferred_count; // those that may be dead
    uint64_t example;        // the innermost coroutine of one
    const uint32_t *frames;  // indexes, outermost first
    size_t depth;
};

struct profile {
    struct {
        VECTOR_OF(struct profile_frame);
    } frames;
    struct {
        VECTOR_OF(struct profile_stack);
    } stacks;
    uint64_t chain_count;
    uint64_t left_out; // chains in none of the stacks, being too rare
    struct map frames_by_hash, stacks_by_hash;
    struct arena arena;
};

struct profile_limits {
    size_t stacks;                       // from one sample
    uint32_t outer_frames, inner_frames; // what is kept of a longer chain
};

// Adds the suspended chains and those that run. It reads the target only for fibers' frames.
void profile_add_sample(struct profile *profile, struct inspection *inspection,
                        const struct profile_limits *limits);

// Makes one frame of each run of library frames, and merges the stacks that are then the same.
void profile_fold_libraries(struct profile *profile);

// Puts the most frequent stacks first. No sample may be added afterwards.
void profile_sort(struct profile *profile);
void profile_deinit(struct profile *profile);
