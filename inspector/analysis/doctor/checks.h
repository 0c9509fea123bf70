// The checks behind `doctor`, and what they share. Private to this folder.
#pragma once

#include "analysis/doctor/findings.h"
#include "analysis/forecast.h"
#include "analysis/threads/kernel_pointers.h"
#include "analysis/threads/stacks.h"
#include "analysis/threads/thread_waits.h"
#include "analysis/waits/leaf_waits.h"
#include "analysis/waits/waiters.h"
#include "base/map.h"
#include "model/postmortem.h"

struct examination {
    struct inspection *inspection;
    const struct snapshot *snapshot; // NULL while only a crash is looked at, with no scan
    struct diagnosis *diagnosis;
    struct arena *arena; // the diagnosis's
    const char *const *rule_files;
    bool with_values;
    struct thread_wait *thread_waits; // one for each of the target's threads
    struct kernel_pointers kernel_pointers;
    struct leaf_waits leaves;
    struct stacks stacks;
    struct forecaster forecaster;
    struct map findings_by_shape;
    struct holder_vector
        mutex_holders;         // the suspended holders of the mutexes that threads wait for
    struct map exposure_by_pc; // see dead_memory.c
    struct map dead_objects;   // those that a finding has named, each with its frame
    struct map stale_queues;   // by name: how many dead handles were identified
    bool has_looked_twice;
    struct map moving_threads;     // the ids of those that a second look showed not to be stalled
    struct map deadlocked_threads; // the ids of those that a deadlock's finding has explained
};

static inline const struct thread_wait *thread_wait_of(const struct examination *examination,
                                                       const struct thread *thread)
{
    return &examination->thread_waits[thread - examination->inspection->target->threads.items];
}

// Whether a thread waits for a lock that its holder may be about to release.
bool is_contention(const struct examination *examination, const struct thread_wait *wait);
// If a coroutine in a live process does so, lets the process run briefly and pauses it again.
MUST_CHECK struct error *watch_contention(struct examination *examination);

void check_fiber_overflow(struct examination *examination);
void check_queued_handles(struct examination *examination);
void check_race(struct examination *examination);
void check_deadlock(struct examination *examination);
void check_polling(struct examination *examination);
void check_lost(struct examination *examination);
void check_blocking(struct examination *examination);

// The innermost coroutine that a thread runs, unless it has left it for a signal handler.
const struct coroutine *coroutine_being_run(const struct trace *trace);

void skip_check(struct examination *examination, enum finding_kind kind, const char *reason);

// Counts one more case of a shape, which is any hash. The first gives a finding with a count of 1.
struct finding *count_case(struct examination *examination, enum finding_kind kind, uint64_t shape);
// The same for a suspect, if `to_settle` is not NULL.
struct finding *count_doubtful_case(struct examination *examination, enum finding_kind kind,
                                    uint64_t shape, const char *to_settle);

// These put their text in the diagnosis's arena.
const char *short_name(struct examination *examination, const char *function);
// "checkout (orders.c:120)"
const char *name_and_place(struct examination *examination, const struct coroutine *coroutine);
const char *name_frame(struct examination *examination, const struct trace_frame *frame);
const char *name_at(struct examination *examination, const char *name, struct source_place place,
                    bool is_doubtful);
// "mutex 0x5610 <accounts>"
const char *name_object(struct examination *examination, const char *kind, uint64_t address);
// `task "refund"` for the outermost frame of a named task, if values may be quoted; else NULL.
const char *name_task(struct examination *examination, const struct coroutine *outermost);
// "waits for mutex 0x5610 <accounts>, held by thread 12"
const char *describe_thread_wait(struct examination *examination, const struct thread_wait *wait);

void cite_coroutine(struct examination *examination, struct finding *finding,
                    const struct coroutine *coroutine, const char *remark);
// `thread` may be NULL.
void cite_frame(struct finding *finding, const struct thread *thread,
                const struct trace_frame *frame, const char *remark);
void add_remark(struct finding *finding, const char *remark);
// Cites the innermost line of the program's own code.
void cite_thread(struct examination *examination, struct finding *finding,
                 const struct thread *thread, const char *remark);
// From a coroutine outwards, with the remark on the first. The middle of a long chain is left out.
void cite_chain(struct examination *examination, struct finding *finding, uint32_t innermost,
                const char *remark);

// Finds the suspended coroutines that hold the pthread mutexes that threads wait for.
void find_mutex_holders(struct examination *examination);
// Cites such a holder, if there is one, and returns it.
const struct coroutine *cite_holder(struct examination *examination, struct finding *finding,
                                    const struct holder_vector *holders, uint64_t lock);

// Whether no thread is at work, so that nothing is about to change.
bool is_at_rest(struct examination *examination);
