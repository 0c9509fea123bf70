// Where did a thread crash? A handler for the signal may have run since, and raised it again.
#pragma once

#include "analysis/doctor/checks.h"

struct crash {
    const struct trace *trace;
    const struct trace_frame *frame, *end; // where it happened, and the end of the trace's frames
    uint64_t touched;                      // the address that it faulted on, if it did
    bool is_fault;                         // the processor refused an instruction; else it aborted
};

// False if the thread is not dying by its own doing.
bool find_crash(struct examination *examination, const struct thread *thread, struct crash *out);

// The first frame from `frame` outwards that is the user's own code; else the last.
const struct trace_frame *users_frame_from(const struct trace *trace,
                                           const struct trace_frame *frame);

// Appends the values of a native frame's pointer arguments, and the frames that its handles are of.
void add_pointer_arguments(struct examination *examination, const struct trace_frame *frame,
                           struct address_vector *out);

// "fetch (last suspended at orders.cc:12)", "fetch or store", or "a coroutine".
const char *name_remains(struct examination *examination, const struct remains *remains);
void cite_remains(struct examination *examination, struct finding *finding,
                  const struct remains *remains, const char *remark);

// The checks of a crash, which need no scan. Those that return true have explained it.
bool check_thread_overflow(struct examination *examination, const struct crash *crash);
bool check_crashed_resume(struct examination *examination, const struct crash *crash);
bool check_exception(struct examination *examination, const struct crash *crash);
void check_crashed_race(struct examination *examination, const struct crash *crash);
void check_crashed_dangling(struct examination *examination, const struct crash *crash);

// For all coroutines but the one that faulted. `crash` may be NULL.
void check_running_borrows(struct examination *examination, const struct crash *crash);
void check_dangling(struct examination *examination, const struct crash *crash);
