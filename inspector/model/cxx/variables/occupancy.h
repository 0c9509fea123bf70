// Which parts of a frame hold something at each suspend point, going by the code.
#pragma once

#include "model/cxx/body/body.h"

// Bits by ordinal and then by part. They are in the body's arena.
struct occupancy {
    size_t part_count, words; // for each ordinal
    uint64_t *written;        // on every path there, it was written or its address was handed out
    uint64_t *needed;         // on some path from there, it is used before it is overwritten
};

// Makes a part count as written, or as not written, from a step on.
struct occupancy_event {
    const struct part *where;
    uint32_t step, part;
    bool is_written;
};

struct occupancy_event_vector {
    VECTOR_OF(struct occupancy_event);
};

struct frame_area {
    struct range offsets; // if empty, it follows the events alone
    int first_line;       // earlier lines write to another object that takes turns with it
};

// The events get sorted.
struct occupancy occupancy_read(struct body *body, const struct frame_area *parts, size_t count,
                                struct occupancy_event_vector *events);

static inline bool occupancy_bit(const struct occupancy *occupancy, const uint64_t *bits,
                                 size_t ordinal, size_t part)
{
    return bits[ordinal * occupancy->words + part / 64] >> part % 64 & 1;
}

// No path from the start was found to the point, as to one after a `catch`. Every part then counts
// as written, even the spare one past the last.
static inline bool occupancy_is_unreached(const struct occupancy *occupancy, size_t ordinal)
{
    return occupancy_bit(occupancy, occupancy->written, ordinal, occupancy->part_count);
}
