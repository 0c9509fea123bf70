// What does the target's C library record of its threads, their stacks and their locks? Read with
// no debug info; callers never learn which library it is. For the main thread. It describes one
// pause of the target: libc_forget() it afterwards.
#pragma once

#include "target/target.h"

// Reads nothing until it is first asked. The target must outlive it.
struct libc *libc_create(struct target *target);
void libc_destroy(struct libc *libc);
void libc_forget(struct libc *libc);

// Whether the threads' records have a layout that is known. If not, a warning is given, only the
// first thread's stack is known, and no lock is.
bool libc_is_known(struct libc *libc);

// The module that holds the library: the program, if it is linked statically. May be NULL.
struct module *libc_module(const struct libc *libc);

// The stack that a thread started on; empty if unknown.
struct range libc_thread_stack(struct libc *libc, const struct thread *thread);

// The thread that started on the stack that holds an address, and is running on it; or NULL.
const struct thread *libc_stack_owner(struct libc *libc, uint64_t address);

// Whether an address is on such a stack, below the part that is in use, or on an ended thread's.
bool libc_is_dead_stack(struct libc *libc, uint64_t address);

// The stacks that the library keeps of threads that have ended, sorted. They last for the pause.
const struct range_vector *libc_ended_stacks(struct libc *libc);

// A range that covers a thread's variables of the modules that the program started with.
struct range libc_thread_storage(struct libc *libc, const struct thread *thread);

// Offers `take` the addresses in those ranges, until it has recognised the variable that it seeks,
// and from then on just that one of each thread. False if some thread's variables cannot be found.
bool libc_visit_thread_variable(struct libc *libc,
                                bool (*take)(void *context, const struct thread *thread,
                                             uint64_t address),
                                void *context);

// Appends the start of a thread's variables of each module, those loaded later too.
void libc_module_storage(struct libc *libc, const struct thread *thread,
                         struct address_vector *out);

// Where a thread's values of pthread keys are, or the first of them; empty if unknown.
struct range libc_key_values(struct libc *libc, const struct thread *thread);

// The secret that setjmp() mixes into the pointers that it saves. False if they are saved as they
// are.
bool libc_pointer_guard(struct libc *libc, uint64_t *out);

struct libc_lock {
    bool is_held;
    const struct thread *owner; // NULL if unknown
    int owner_id;               // as the process knows it; 0 if the library does not record it
    bool is_abandoned;          // its owner has ended, and nothing will release it
};

// False if the bytes cannot be a pthread mutex.
bool libc_read_mutex(struct libc *libc, uint64_t address, struct libc_lock *out);

// A thread's call of futex(), and which of the library's functions it was made from.
struct futex_wait {
    uint64_t address;
    int operation; // with its flags
    uint32_t expected;
    bool is_in_mutex_call, is_in_rwlock_call;
};

enum libc_wait_kind {
    LIBC_WAIT_OTHER,    // a condition variable, a semaphore, or nothing of the library's
    LIBC_WAIT_INTERNAL, // a lock of malloc's or stdio's, which is held only briefly
    LIBC_WAIT_MUTEX,
    LIBC_WAIT_RWLOCK,
    LIBC_WAIT_JOIN,
};

struct libc_wait {
    enum libc_wait_kind kind;
    uint64_t object;
    struct libc_lock lock; // for a join, its owner is the thread that is joined
};

struct libc_wait libc_read_wait(struct libc *libc, const struct futex_wait *futex);
