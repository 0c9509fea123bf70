// Keeping the pause of a live process short. A rehearsal does the work once while the process
// runs. That reads the debug info and searches the memory, and it notes which places mattered, so
// that the pause need read little else. Only for a target of the kind TARGET_PROCESS.
#pragma once

#include "target/target.h"

// Until the rehearsal ends, target_pause() holds the process only to copy its threads' stacks.
MUST_CHECK struct error *target_begin_rehearsal(struct target *target);
void target_end_rehearsal(struct target *target);

// In a rehearsal: has the next pause copy all memory, if that is quick and there is room for it.
// There is then no more to rehearse, since the work is done after the pause.
bool target_plan_whole_copy(struct target *target);

// For how long the process has been stopped in all, and the longest of those stops.
struct pause_times {
    uint64_t total, longest; // nanoseconds
};

struct pause_times target_pause_times(const struct target *target);
