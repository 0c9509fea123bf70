// One target and all that is known of it. Debug info and types are kept from one pause to the
// next; frames and traces are not.
#pragma once

#include "snapshot/snapshot.h"
#include "trace/trace.h"

struct inspection {
    struct target *target;
    struct debuginfo *debuginfo;
    struct libc *libc;
    struct heap *heap;
    struct runtimes runtimes;
    struct models models;
    struct tracer *tracer;
    struct value_context values;
    struct model_context context;
    struct frame_finder finder;
    struct map lost_in_rehearsal; // for `doctor`: the frames that it saw no pointer to
    struct inspection_state *state;
};

// Takes the target over.
struct inspection *inspection_create(struct target *target);
void inspection_destroy(struct inspection *inspection);

// Pauses the target, and forgets all that may have changed since the last pause. The calls below
// need it. The rule files, which end with NULL, are copied.
MUST_CHECK struct error *inspection_pause(struct inspection *inspection,
                                          const char *const *rule_files);

// Before the pause of a live process, does the same work while it runs: see target/live.h. `work`
// is called as if in a pause, and must leave no trace. `will_scan`: it is sure to need a scan.
// Does nothing for other targets.
void inspection_rehearse(struct inspection *inspection, const char *const *rule_files,
                         bool will_scan, void (*work)(void *context), void *context);

bool inspection_uses_rules(const struct inspection *inspection, const char *const *rule_files);

// Lets a live process run on. The snapshot, traces, names and lines stay usable until the next
// pause, but variables, waits and tasks can no longer be read.
void inspection_resume(struct inspection *inspection);

// Scans on the first call after a pause. A live process may run on from then, with a copy in its
// place, so read its files in /proc before.
const struct snapshot *inspection_snapshot(struct inspection *inspection);

// The coroutine at an address, in its true state, with no scan.
bool inspection_coroutine_at(struct inspection *inspection, uint64_t address,
                             struct coroutine *out);

// The coroutine that a user names by its address, or by a unique tail of its hex digits.
MUST_CHECK struct error *inspection_resolve(struct inspection *inspection, const char *name,
                                            struct coroutine *out);
// The same, but a name that fits none is no error: `out` then has only the address.
MUST_CHECK struct error *inspection_look_up(struct inspection *inspection, const char *name,
                                            struct coroutine *out, bool *is_found);

// Where a coroutine is suspended, or where it is running.
struct source_place inspection_place(struct inspection *inspection,
                                     const struct coroutine *coroutine);
