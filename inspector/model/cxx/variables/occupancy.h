// Which parts of a frame hold something at each suspend point, going by the code.
#pragma once

#include "model/cxx/body/body.h"

// Bits by rank and then by part. They are in the body's arena.
struct usage {
    size_t part_count, words; // for each rank
    uint64_t *written;        // on every way there, it was written or its address was handed out
    uint64_t *needed;         // on some way from there, it is used before it is overwritten
};

// Makes a part count as written, or as not written, from a step on.
struct usage_event {
    const struct part *where;
    uint32_t step, part;
    bool is_written;
};

struct usage_event_vector {
    VECTOR_OF(struct usage_event);
};

struct usage_part {
    struct range offsets; // if empty, it follows the events alone
    int first_line;       // earlier lines write to another object that takes turns with it
};

// The events get sorted.
struct usage usage_read(struct body *body, const struct usage_part *parts, size_t count,
                        struct usage_event_vector *events);

static inline bool usage_bit(const struct usage *usage, const uint64_t *bits, size_t rank,
                             size_t part)
{
    return bits[rank * usage->words + part / 64] >> part % 64 & 1;
}

// No path from the start was found to the point, as to one after a `catch`. Every part then counts
// as written, even the spare one past the last.
static inline bool usage_is_blind(const struct usage *usage, size_t rank)
{
    return usage_bit(usage, usage->written, rank, usage->part_count);
}
