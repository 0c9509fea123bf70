// Which words does a stretch of code read, call through and count down, and where does it store the
// address of its frame? The answer is in terms of the frame, so it holds for every frame of a type.
// Both sides of each branch are taken, and the functions that it calls are entered.
#pragma once

#include "code/flow.h"

// The words that all others are reached from. A footprint's own words follow these.
enum {
    WORD_UNKNOWN,
    WORD_ZERO,  // an address that is based on it is a global's
    WORD_FRAME, // the address of the frame
    FIRST_LOADED_WORD,
};

// The value of one of the footprint's words, plus a constant.
struct reckoning {
    uint32_t word;
    int64_t offset;
};

struct loaded_word {
    struct reckoning place; // its word comes earlier, and is not WORD_UNKNOWN
    bool is_whole;          // as wide as a pointer
    bool is_called;         // the code calls the function that it points to
    bool is_counted_down;
};

struct frame_store {
    struct reckoning place; // if its word is unknown, the offset is from some pointer
    int64_t frame_offset;   // of the address that is stored
};

// Start from {0}.
struct footprint {
    struct {
        VECTOR_OF(struct loaded_word);
    } words; // the first few stand for those named above
    struct {
        VECTOR_OF(struct frame_store);
    } stores;
    bool may_resume; // it calls the first word of something, as it would that of a frame
    bool returns;    // on some path
    bool is_partial; // some code was not followed, though it had a pointer into `watched`
};

struct footprint_question {
    struct flow *flow;
    const struct index_vector *starts; // steps; each path from them is followed until it returns
    uint64_t self_offset;              // of a word in the frame that holds its address, or 0
    struct range watched;              // offsets in the frame
};

void footprint_read(struct footprint *out, const struct footprint_question *question);
void footprint_deinit(struct footprint *footprint);
