// What must be known of a C library, as a table of functions. Private to this folder.
#pragma once

#include "base/map.h"
#include "libc/libc.h"

// The library's record of one thread, which may have ended.
struct thread_record {
    struct range stack;     // empty for the program's first thread
    uint64_t address;       // of whichever member the library's list of threads points to
    uint32_t id;            // as the process knows it; 0 once it has ended
    struct range joined_at; // pthread_join() waits on a word in here
    struct range key_values;
    uint64_t storage_table; // the word that points to the addresses of its modules' variables
    const struct thread *thread;
};

struct thread_record_vector {
    VECTOR_OF(struct thread_record);
};

struct libc {
    struct target *target;
    bool is_read, has_ended_stacks, is_reported;
    const struct library *library;       // NULL if it is unknown
    bool has_storage_above;              // of the thread pointer, and the record is below it
    uint64_t storage_size;               // 0 until it is asked for
    struct thread_record_vector records; // one for each of the target's threads
    struct thread_record_vector by_stack;
    struct map by_id; // to a thread
    struct range_vector ended_stacks;
};

// Any function but read_record() may be NULL.
struct library {
    const char *name;
    const char *const *file_prefixes; // of its shared library; ends with NULL
    // Checks the layout as it reads. False unless it is this library's.
    bool (*read_record)(struct libc *libc, uint64_t thread_pointer, struct thread_record *out);
    // Appends those of ended threads, in any order.
    void (*ended_stacks)(struct libc *libc, struct range_vector *out);
    bool (*pointer_guard)(struct libc *libc, uint64_t *out);
    bool (*read_mutex)(struct libc *libc, uint64_t address, struct libc_lock *out);
    // For a wait that is no join.
    struct libc_wait (*read_wait)(struct libc *libc, const struct futex_wait *futex);
    // A module's entry in the table of a thread's variables. The table's length comes before them.
    uint64_t storage_entry_size;
    int64_t storage_length_offset;
};

// A lock that the thread with this id holds. If it may outlive its owner, or be another process's,
// then it is not abandoned when no such thread is found.
struct libc_lock libc_lock_held_by(struct libc *libc, uint32_t id, bool may_outlive_owner);

// At least the bytes of a thread's variables of the modules that the program started with.
uint64_t libc_storage_size(struct libc *libc);

// The first thread's. The kernel made it, as the last writable mapping.
struct range libc_first_stack(const struct target *target);
