// What each thread is blocked on, told from its system call and the C library's records.
#pragma once

#include "snapshot/inspection.h"

enum thread_wait_kind {
    THREAD_BUSY,
    THREAD_LOCKS, // a pthread mutex or read-write lock
    THREAD_JOINS,
    THREAD_SLEEPS,
    THREAD_AWAITS_SIGNAL, // a condition variable, semaphore, future or other futex
    THREAD_AWAITS_IO,     // a read, write, accept or connect that has blocked
};

struct thread_wait {
    enum thread_wait_kind kind;
    const char *call; // the C library's function, as the program called it; may be NULL
    const char *lock_name;
    uint64_t object;
    const struct thread *owner; // of the lock, or the one being joined; NULL if unknown
    int ended_owner;            // the id of a thread that ended while it held the lock, or 0
    bool has_timeout;
};

// One for each of the target's threads. Release with free().
struct thread_wait *thread_waits_read(struct inspection *inspection);
