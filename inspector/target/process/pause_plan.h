// How much of a live process a pause reads. A small process is copied whole. Of a large one, only
// the places are read that a rehearsal found to matter, while it ran.
#pragma once

#include "target/target.h"

// A sleeping thread, at the start of a rehearsal.
struct sleeper {
    pid_t id;
    uint64_t switches;
};

// Start from {0}. `folder` below is the process's in /proc.
struct pause_plan {
    enum {
        PLAN_NO_COPY,
        PLAN_WHOLE,
        PLAN_PLACES,
    } kind;
    struct range_vector places; // sorted
    struct range_vector data;   // target_data_ranges() in the rehearsal: too slow for the pause
    struct {
        VECTOR_OF(struct sleeper);
    } sleepers;
    bool has_searched; // the rehearsal has
    bool has_run;      // some thread has, since the rehearsal began
};

void pause_plan_deinit(struct pause_plan *plan);

// At the start of a rehearsal.
void pause_plan_begin(struct pause_plan *plan, int folder);

// Updates `has_run`. Once the threads are stopped, each has been woken once for that.
void pause_plan_check_threads(struct pause_plan *plan, int folder, bool are_stopped);

// Whether a search had better read everything, going by the size and by the places noted so far.
bool pause_plan_prefers_whole(struct target *target);

// Chooses PLAN_PLACES, with those that the rehearsal has noted.
void pause_plan_keep_places(struct pause_plan *plan, struct target *target);

// Appends, in order, the plan's places and the threads' stacks, as far as they are mapped now.
void pause_plan_list_places(const struct pause_plan *plan, const struct target *target,
                            struct range_vector *out);
