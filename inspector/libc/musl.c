// Where does musl, from 1.2.1 on, keep its threads' stacks and its locks' owners?
#include <errno.h>
#include <linux/futex.h>

#include "libc/library.h"

// struct pthread starts with a pointer to itself and the links of a ring, among words that depend
// on the processor. The rest of it is the same on all.
struct record_body {
    uint32_t id, error, detach_state, cancel;
    uint8_t flags[8];
    uint64_t mapping, mapping_size, stack_top, stack_size, guard_size;
    uint64_t result, cleanups, key_values;
    uint64_t robust_list; // points to itself while the thread holds no such mutex
};

enum {
    RECORD_LIMIT = 256,
    KEY_COUNT = 128,
    THREAD_DETACHED = 3, // the last of the states
};

static bool read_record(struct libc *libc, uint64_t pointer, struct thread_record *out)
{
    struct target *target = libc->target;
    uint64_t start = pointer, word = 0;
    while (target_read_word(target, start, &word) && word != start &&
           pointer - start < RECORD_LIMIT)
        start -= WORD_SIZE;
    // A record that starts at the thread pointer also has the table of variables and the canary.
    bool is_at_pointer = start == pointer;
    uint64_t links_offset = is_at_pointer ? 2 * WORD_SIZE : WORD_SIZE, links[2], back;
    uint64_t address = start + links_offset + (is_at_pointer ? 4 : 3) * WORD_SIZE;
    struct record_body body;
    if (word != start || !target_read(target, start + links_offset, links, sizeof(links)) ||
        !target_read_word(target, links[1] + links_offset, &back) || back != start ||
        !target_read(target, address, &body, sizeof(body)) || body.detach_state > THREAD_DETACHED ||
        body.stack_size > body.stack_top ||
        (body.mapping && start - body.mapping >= body.mapping_size))
        return false;
    uint64_t state = address + offsetof(struct record_body, detach_state);
    *out = (struct thread_record){
        .stack = {body.stack_top - body.stack_size, body.stack_top},
        .address = start,
        .id = body.id,
        .joined_at = {state, state + sizeof(body.detach_state)},
        .key_values = {body.key_values, body.key_values + KEY_COUNT * WORD_SIZE},
        .storage_table = is_at_pointer ? pointer + WORD_SIZE : pointer - WORD_SIZE,
    };
    return true;
}

struct mutex {
    uint32_t kind, lock, waiters;
};

struct rwlock {
    uint32_t lock, waiters, shared;
};

enum {
    MUTEX_KIND_BITS = 0x8f,
    MUTEX_NAMES_OWNER = 0xf, // any kind but the default one, whose lock word is just EBUSY
    MUTEX_ROBUST = 4,
    LOCK_SHARED = 128,
};

static bool read_mutex(struct libc *libc, uint64_t address, struct libc_lock *out)
{
    struct mutex mutex;
    if (!target_read(libc->target, address, &mutex, sizeof(mutex)) ||
        mutex.kind & ~(uint32_t)MUTEX_KIND_BITS)
        return false;
    uint32_t owner = mutex.lock & FUTEX_TID_MASK;
    bool names_owner = mutex.kind & MUTEX_NAMES_OWNER;
    *out = mutex.lock == 0 ? (struct libc_lock){0}
                           : libc_lock_held_by(libc, names_owner ? owner : 0,
                                               mutex.kind & (MUTEX_ROBUST | LOCK_SHARED));
    return names_owner || owner == EBUSY || owner == 0;
}

// Locks and semaphores all wait on a word whose top bit is set, and count their waiters after it.
static struct libc_wait read_wait(struct libc *libc, const struct futex_wait *futex)
{
    struct libc_wait wait = {LIBC_WAIT_MUTEX, futex->address - offsetof(struct mutex, lock)};
    bool inherits_priority = (futex->operation & FUTEX_CMD_MASK) == FUTEX_LOCK_PI;
    struct rwlock rwlock;
    if (!(inherits_priority || futex->expected & FUTEX_WAITERS) ||
        !target_read(libc->target, futex->address, &rwlock, sizeof(rwlock)))
        return (struct libc_wait){LIBC_WAIT_OTHER, futex->address};
    if (!inherits_priority && rwlock.waiters == 0)
        return (struct libc_wait){LIBC_WAIT_INTERNAL, futex->address};
    // A semaphore's word has no other bit set, or all; so has that of a lock that a writer holds.
    uint32_t owner = rwlock.lock & FUTEX_TID_MASK;
    if (!futex->is_in_rwlock_call && owner != 0 && owner != FUTEX_TID_MASK &&
        read_mutex(libc, wait.object, &wait.lock))
        return wait;
    // In this word a semaphore says that it is private, and a read-write lock that it is shared.
    bool is_private = futex->operation & FUTEX_PRIVATE_FLAG;
    if (rwlock.shared == (is_private ? 0 : LOCK_SHARED))
        return (struct libc_wait){LIBC_WAIT_RWLOCK, futex->address, {.is_held = true}};
    return (struct libc_wait){LIBC_WAIT_OTHER, futex->address};
}

const struct library musl_library = {
    .name = "musl",
    .file_prefixes = (const char *const[]){"libc.so", "ld-musl", "libc.musl", NULL},
    .read_record = read_record,
    .read_mutex = read_mutex,
    .read_wait = read_wait,
    .storage_entry_size = WORD_SIZE,
};
