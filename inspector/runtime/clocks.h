// What time was it in the target? Deadlines are then given as "in 9 min" or "overdue by 3 s".
#pragma once

#include "base/text.h"
#include "target/target.h"

enum clock_kind {
    CLOCK_OF_WALL,   // counts from 1970
    CLOCK_OF_STEADY, // counts from the machine's start
    CLOCK_KIND_COUNT,
};

// Nanoseconds; 0 if unknown.
struct clocks {
    int64_t now[CLOCK_KIND_COUNT];
};

// For a live process, the present. For a core, the moment at which the kernel wrote it.
struct clocks clocks_read(struct target *target);

// Appends ", in 9 min" or ", overdue by 3 s", or nothing if the clock is not known.
void format_time_left(const struct clocks *clocks, enum clock_kind clock, __int128 deadline,
                      struct text *out);
