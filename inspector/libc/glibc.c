// Where does glibc, from 2.17 on, keep its threads' stacks and its locks' owners?
#include <elf.h>
#include <linux/futex.h>

#include "libc/library.h"

// Members of struct pthread, from its `list`. What lies before that depends on the processor, and
// what lies after the keys on the version.
enum {
    RECORD_ID = 16,
    RECORD_FIRST_KEYS = 80,
    FIRST_KEYS_SIZE = 512,
    RECORD_KEY_TABLE = RECORD_FIRST_KEYS + FIRST_KEYS_SIZE, // its first entry points to those keys
    RECORD_TAIL = RECORD_KEY_TABLE + 256,
    TAIL_SIZE = 256, // holds the stack's bounds, and since 2.43 the word that a join waits on
    RECORD_ALIGNMENT = 16,
    RECORD_LIMIT = 2560, // more than the size of any version
};

enum {
    POINTER_GUARD = 0x30, // from the thread pointer, where that addresses the record
    LIST_LIMIT = 1 << 16,
};

static bool is_record(struct target *target, uint64_t list)
{
    uint64_t keys;
    return target_read_word(target, list + RECORD_KEY_TABLE, &keys) &&
           keys == list + RECORD_FIRST_KEYS;
}

// The first in a range, by its `list`; or 0.
static uint64_t find_record(struct target *target, struct range range)
{
    for (uint64_t list = align_up(range.start, RECORD_ALIGNMENT); list < range.end;
         list += RECORD_ALIGNMENT)
        if (is_record(target, list))
            return list;
    return 0;
}

// The block that a record lies at the top of is given by a start, a size and the size of its guard.
// Since 2.42 the guard need not be a mapping of its own, so many stacks can share one.
static struct range read_stack(struct libc *libc, uint64_t list)
{
    uint64_t words[TAIL_SIZE / WORD_SIZE];
    if (!target_read(libc->target, list + RECORD_TAIL, words, sizeof(words)))
        return (struct range){0};
    for (size_t i = 0; i + 2 < COUNT_OF(words); i++) {
        uint64_t start = words[i], size = words[i + 1], guard = words[i + 2];
        if (start == 0 || start >= list || size >= start || size <= list - start ||
            guard >= list - start || start + size - list > RECORD_LIMIT + libc_storage_size(libc))
            continue;
        return (struct range){start + guard, list};
    }
    return (struct range){0};
}

static bool read_at(struct libc *libc, uint64_t list, struct thread_record *out)
{
    *out = (struct thread_record){
        .stack = read_stack(libc, list),
        .address = list,
        .joined_at = {list + RECORD_ID, list + RECORD_TAIL + TAIL_SIZE},
        .key_values = {list + RECORD_FIRST_KEYS, list + RECORD_KEY_TABLE},
    };
    return target_read(libc->target, list + RECORD_ID, &out->id, sizeof(out->id));
}

// Before 2.34, a program that does not load libpthread has one thread, and of its record only the
// head: a pointer to itself, the table of storage, itself again, and no sign of other threads.
static bool is_bare_record(struct libc *libc, uint64_t pointer)
{
    uint64_t head[4];
    return libc->target->threads.count == 1 &&
           target_read(libc->target, pointer, head, sizeof(head)) && head[0] == pointer &&
           head[2] == pointer && head[3] == 0;
}

// A record starts at the thread pointer, with a pointer to itself, or else ends there.
static bool read_record(struct libc *libc, uint64_t pointer, struct thread_record *out)
{
    uint64_t first;
    if (pointer < RECORD_LIMIT || !target_read_word(libc->target, pointer, &first))
        return false;
    uint64_t start = first == pointer ? pointer : pointer - RECORD_LIMIT;
    uint64_t list = find_record(libc->target, (struct range){start, start + RECORD_LIMIT});
    if (!list && is_bare_record(libc, pointer))
        *out = (struct thread_record){.address = pointer};
    else if (!list || !read_at(libc, list, out))
        return false;
    out->storage_table = first == pointer ? pointer + WORD_SIZE : pointer;
    return true;
}

// The record at the top of a stack whose block ends at an address, or 0.
static uint64_t record_below(struct libc *libc, uint64_t end)
{
    uint64_t reach = RECORD_LIMIT + (libc->has_storage_above ? libc_storage_size(libc) : 0);
    return end < reach ? 0
                       : find_record(libc->target, (struct range){end - reach, end - RECORD_TAIL});
}

// Records are in three rings: of stacks in use, of those that the program supplied, and of those
// kept for the next threads. Since 2.34 the rings' heads lie side by side. For the versions before,
// a record is also looked for where a mapping that has a guard below it ends.
static void ended_stacks(struct libc *libc, struct range_vector *out)
{
    struct target *target = libc->target;
    SCOPED(vector_deinit) struct address_vector pending = {0};
    SCOPED(map_deinit) struct map seen = {0}, in_use = {0};
    vector_each (record, &libc->records) {
        // Without every live thread's record, none can be said to have ended.
        if (!record->address)
            return;
        map_add(&in_use, record->address);
        vector_push(&pending, record->address);
    }
    for (size_t i = 1; i < target->regions.count; i++) {
        const struct region *region = &target->regions.items[i], *below = region - 1;
        if (!region->path && region->writable && below->end == region->start && !below->writable &&
            !below->path && !libc_stack_owner(libc, region->start))
            vector_push(&pending, record_below(libc, region->end));
    }
    while (pending.count > 0 && seen.count < LIST_LIMIT) {
        uint64_t list = pending.items[--pending.count], links[2], back;
        if (!map_add(&seen, list) || !target_read(target, list, links, sizeof(links)) ||
            !target_read_word(target, links[0] + WORD_SIZE, &back) || back != list)
            continue;
        vector_push(&pending, links[0]);
        struct thread_record record;
        if (!is_record(target, list)) {
            vector_push(&pending, list - sizeof(links));
            vector_push(&pending, list + sizeof(links));
        } else if (!map_find(&in_use, list) && read_at(libc, list, &record) &&
                   (int32_t)record.id <= 0 && record.stack.end) {
            vector_push(out, record.stack);
        }
    }
}

// Where the thread's record has no copy, the guard is in a variable of the loader's. It came from
// the random bytes that the kernel names in the auxiliary vector, near the top of the first stack.
static bool pointer_guard(struct libc *libc, uint64_t *out)
{
    struct target *target = libc->target;
    if (!libc->has_storage_above)
        return target_read_word(target, target->threads.items[0].thread_pointer + POINTER_GUARD,
                                out);
    struct range stack = libc_first_stack(target);
    uint64_t entry[2];
    for (uint64_t at = stack.end - sizeof(entry);
         at >= stack.start && target_read(target, at, entry, sizeof(entry)); at -= WORD_SIZE)
        if (entry[0] == AT_RANDOM && range_holds((struct range){at, stack.end}, entry[1]))
            return target_read_word(target, entry[1] + WORD_SIZE, out);
    return false;
}

// Static initialisers compile these layouts into programs, so glibc cannot change them.
struct mutex {
    uint32_t lock, count, owner, users, kind;
};

enum {
    MUTEX_KIND_BITS = 0x3f3,
    MUTEX_ROBUST = 16,
    MUTEX_SHARED = 128,
    LOCK_CONTENDED = 2,
    RWLOCK_PHASE_FUTEX = 8, // the writers' futex follows it
    RWLOCK_WRITER = 24,
};

static bool read_mutex(struct libc *libc, uint64_t address, struct libc_lock *out)
{
    struct mutex mutex;
    if (!target_read(libc->target, address, &mutex, sizeof(mutex)) ||
        mutex.kind & ~(uint32_t)MUTEX_KIND_BITS)
        return false;
    *out = mutex.lock == 0 ? (struct libc_lock){0}
                           : libc_lock_held_by(libc, mutex.users > 0 ? mutex.owner : 0,
                                               mutex.kind & (MUTEX_ROBUST | MUTEX_SHARED));
    return true;
}

static struct libc_wait read_wait(struct libc *libc, const struct futex_wait *futex)
{
    struct libc_wait wait = {LIBC_WAIT_MUTEX, futex->address};
    if (futex->is_in_rwlock_call) {
        uint64_t lock = align_down(futex->address, WORD_SIZE) - RWLOCK_PHASE_FUTEX;
        uint32_t writer = 0;
        target_read(libc->target, lock + RWLOCK_WRITER, &writer, sizeof(writer));
        return (struct libc_wait){LIBC_WAIT_RWLOCK, lock, libc_lock_held_by(libc, writer, true)};
    }
    int operation = futex->operation & FUTEX_CMD_MASK;
    bool inherits_priority = operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2;
    bool is_contended = futex->expected == LOCK_CONTENDED;
    // malloc's and stdio's own locks wait in the same way, but have no such record around them.
    if ((inherits_priority || is_contended || futex->expected & FUTEX_WAITERS) &&
        read_mutex(libc, futex->address, &wait.lock) && wait.lock.is_held &&
        (wait.lock.owner || futex->is_in_mutex_call))
        return wait;
    bool is_internal =
        inherits_priority || (futex->operation == FUTEX_WAIT_PRIVATE && is_contended);
    return (struct libc_wait){is_internal ? LIBC_WAIT_INTERNAL : LIBC_WAIT_OTHER, futex->address};
}

const struct library glibc_library = {
    .name = "glibc",
    .file_prefixes = (const char *const[]){"libc.so", "libc-2.", NULL},
    .read_record = read_record,
    .ended_stacks = ended_stacks,
    .pointer_guard = pointer_guard,
    .read_mutex = read_mutex,
    .read_wait = read_wait,
    .storage_entry_size = 2 * WORD_SIZE,
    .storage_length_offset = -2 * WORD_SIZE,
};
