// Keeps all the threads of a live process still.
//
// A thread of our own traces them, and never waits for one, so a signal that a thread was about
// to take stays on record in the kernel. Letting go is that thread's exit: the kernel then detaches
// everything, delivers those signals, and stops again a process that was stopped before. The same
// happens if coro is killed, so there is no clean-up to miss.
#pragma once

#include "base/vector.h"
#include "target/thread_state.h"

enum grip {
    GRIP_STOPPED, // by us, and its registers are known
    GRIP_ASLEEP,  // too deep in the kernel to stop, but it cannot return to its own code
    GRIP_NONE,    // it may run
    GRIP_ENDED,
};

struct held_thread {
    pid_t id;
    enum grip grip;
    struct {
        uint8_t bytes[THREAD_NOTE_SIZE_LIMIT];
        size_t size;            // 0 if the kernel has none
    } notes[THREAD_NOTE_LIMIT]; // as architecture.thread_notes lists them
};

struct hold {
    struct {
        VECTOR_OF(struct held_thread);
    } threads;
    pid_t other_tracer; // of some of the threads, which are then not stopped; or 0
    int refusal;        // the errno with which the kernel refused, or 0
    struct holder *holder;
};

// `folder` is the process's in /proc. Start from {0}, or from an earlier hold that has ended.
void hold_begin(struct hold *hold, int folder, pid_t pid);

// The threads' registers stay until the next hold. It may be called at any time.
void hold_end(struct hold *hold);
