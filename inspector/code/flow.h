// One function's code: its control flow, and what each instruction does with the frame.
#pragma once

#include "base/arena.h"
#include "code/machine.h"

#define NO_STEP UINT32_MAX

struct index_vector {
    VECTOR_OF(uint32_t);
};

// One part of an instruction.
struct step {
    struct instruction instruction;
    struct effect effect;
    uint32_t block;
    bool starts_block, never_returns;
};

struct block {
    uint32_t first, end; // its steps
    struct index_vector successors, predecessors;
    struct machine_state *before; // NULL if nothing leads here
    bool is_queued;
    bool is_unreached; // from the entry, but for exceptions
    bool is_dispatch;  // it only picks where to resume; set by the reader of suspend sites
    uint32_t visit;    // for flow_visit()
};

// How a function comes by its frame.
struct flow_start {
    unsigned frame_register; // NO_REGISTER if it makes the frame
    int64_t frame_offset;
    size_t case_limit;    // Clang does not check its index, so only this ends the first table; or 0
    uint64_t header_word; // if it makes the frame: what it stores first in it
};

// Start from {0}; an empty flow has no steps.
struct flow {
    const struct code_host *code;
    struct flow_start start;
    struct range_vector ranges;
    struct {
        VECTOR_OF(struct step);
    } steps; // by address
    struct {
        VECTOR_OF(struct block);
    } blocks;
    uint64_t first_table; // the first unchecked table of jumps, or 0
    size_t first_table_cases;
    uint32_t entry; // a step
    struct map frame_slots;
    struct arena arena;
    uint32_t visit;
};

// Reads a function with its cold parts. False, and empty, if its code is not to be had.
bool flow_read(struct flow *flow, const struct code_host *code, const struct symbol *function,
               struct flow_start start);
void flow_deinit(struct flow *flow);

// The first step of the instruction that holds an address, or NO_STEP.
uint32_t flow_step_at(const struct flow *flow, uint64_t address);

// The machine just before a step.
struct machine flow_machine_at(struct flow *flow, uint32_t step);

// Whether a step is a call or a tail call.
bool flow_calls(const struct flow *flow, uint32_t step);

// If a term is what a step loaded from the frame, the offset that it was loaded from; else 0.
uint64_t flow_loaded_from(const struct flow *flow, struct term term);

static inline struct block *flow_block_of(const struct flow *flow, uint32_t step)
{
    return &flow->blocks.items[flow->steps.items[step].block];
}

// A walk calls flow_begin_visit() once. Then flow_visit() is true once for each block.
static inline void flow_begin_visit(struct flow *flow)
{
    flow->visit++;
}

static inline bool flow_visit(struct flow *flow, uint32_t block)
{
    bool is_new = flow->blocks.items[block].visit != flow->visit;
    flow->blocks.items[block].visit = flow->visit;
    return is_new;
}

static inline bool step_writes_frame(const struct step *step)
{
    return step->instruction.writes_memory && term_is_frame(step->effect.place);
}

// The scheduler may put other stores to a new frame ahead of the one of its header, which is what
// shows it to be a frame. This gives the frame as the block knows it until then, or {0}.
struct term flow_new_frame(struct flow *flow, const struct block *block);

// A term that is based on such a frame, as an address in the frame. Any other is unchanged.
struct term term_in_new_frame(struct term new_frame, struct term term);
