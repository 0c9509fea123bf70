// Will a coroutine use a piece of memory when it goes on? This sets up a dry run (code/dry_run.h)
// of its machine code, for any model that can say where its frames are resumed.
#pragma once

#include "code/dry_run.h"
#include "snapshot/inspection.h"

// Start from {.inspection = ...}. It lasts for one pause.
struct forecaster {
    struct inspection *inspection;
    struct dry_runner runner;
    struct map labels; // by type: the labels that it can be resumed from
    struct arena arena;
};

void forecaster_deinit(struct forecaster *forecaster);

struct forecast {
    struct range watched;
    const struct range_vector *also_watched; // sorted; may be NULL
    // The memory that nobody else will change. NULL means all of the frame.
    const struct range_vector *settled;
    struct map *loads; // if set, it gets the offsets of the frame's words that are read
    bool ignores_reads, counts_escapes, follows_frame; // as for a dry run
};

// These two are for a coroutine that rests. If its code is not known, the answer is cut.
struct dry_answer forecast_resuming(struct forecaster *forecaster,
                                    const struct coroutine *coroutine,
                                    const struct forecast *forecast);
struct dry_answer forecast_destroying(struct forecaster *forecaster,
                                      const struct coroutine *coroutine,
                                      const struct forecast *forecast);

// Appends the offset of each word of the frame that the code may load once it is resumed.
void forecast_loaded_words(struct forecaster *forecaster, const struct coroutine *coroutine,
                           struct address_vector *out);

// For a call in progress, up to its return. If it runs a coroutine that is given, then beyond.
struct dry_answer forecast_continuing(struct forecaster *forecaster,
                                      const struct activation *activation,
                                      const struct coroutine *coroutine,
                                      const struct forecast *forecast);
