// Which C library is it, and what follows from its records whichever it is?
#include <elf.h>

#include "base/verbose.h"
#include "base/warning.h"
#include "libc/library.h"

extern const struct library glibc_library, musl_library;

static const struct library *const libraries[] = {&glibc_library, &musl_library};

enum {
    STORAGE_LIMIT = 4 * MIB,
    STORAGE_RESERVE = 4 * KIB, // for modules that are loaded later, and for alignment
    STORAGE_ALIGNMENT = 64,    // the most that a module's variables usually ask for
    MODULE_LIMIT = 1024,
};

struct libc *libc_create(struct target *target)
{
    struct libc *libc = NEW(struct libc);
    libc->target = target;
    return libc;
}

void libc_forget(struct libc *libc)
{
    vector_deinit(&libc->records);
    vector_deinit(&libc->by_stack);
    vector_deinit(&libc->ended_stacks);
    map_deinit(&libc->by_id);
    *libc = (struct libc){.target = libc->target, .is_reported = libc->is_reported};
}

void libc_destroy(struct libc *libc)
{
    libc_forget(libc);
    free(libc);
}

static void recognise(struct libc *libc)
{
    bool could_look = false;
    vector_each (thread, &libc->target->threads) {
        uint64_t word;
        if (!thread->thread_pointer ||
            !target_read_word(libc->target, thread->thread_pointer, &word))
            continue;
        could_look = true;
        for (size_t i = 0; i < COUNT_OF(libraries) && !libc->library; i++) {
            struct thread_record record = {0};
            if (libraries[i]->read_record(libc, thread->thread_pointer, &record)) {
                libc->library = libraries[i];
                libc->has_storage_above = record.address < thread->thread_pointer;
            }
        }
        if (libc->library)
            break;
    }
    if (could_look && !libc->library)
        warning_add(
            "the C library's records of its threads have a layout that coro does not know, "
            "so locks are not followed, and frames on threads' stacks are marked as inferred");
    if (!libc->is_reported)
        verbose("C library: %s", libc->library ? libc->library->name
                                 : could_look  ? "not recognised"
                                               : "unknown, since no thread's record can be read");
    libc->is_reported = true;
}

struct range libc_first_stack(const struct target *target)
{
    for (size_t i = target->regions.count; i-- > 0;)
        if (target->regions.items[i].writable)
            return (struct range){target->regions.items[i].start, target->regions.items[i].end};
    return (struct range){0};
}

static void read_once(struct libc *libc)
{
    if (libc->is_read)
        return;
    libc->is_read = true;
    recognise(libc);
    struct target *target = libc->target;
    vector_each (thread, &target->threads) {
        struct thread_record record = {0};
        if (!libc->library || !libc->library->read_record(libc, thread->thread_pointer, &record))
            record = (struct thread_record){0};
        record.thread = thread;
        if (record.stack.end == 0 && thread->id == target->pid)
            record.stack = libc_first_stack(target);
        vector_push(&libc->records, record);
        if (range_holds(record.stack, registers_sp(&thread->registers)))
            vector_push(&libc->by_stack, record);
        // Seen from outside its PID namespace, a thread has another id than the one in a mutex.
        map_insert(&libc->by_id, record.id ?: (uint32_t)thread->id)->pointer = (void *)thread;
    }
    vector_sort(&libc->by_stack, compare_leading_u64);
}

static const struct thread_record *record_of(struct libc *libc, const struct thread *thread)
{
    read_once(libc);
    return &libc->records.items[thread - libc->target->threads.items];
}

bool libc_is_known(struct libc *libc)
{
    read_once(libc);
    return libc->library != NULL;
}

struct module *libc_module(const struct libc *libc)
{
    vector_each (module, &libc->target->modules)
        for (size_t i = 0; i < COUNT_OF(libraries); i++)
            for (const char *const *prefix = libraries[i]->file_prefixes; *prefix; prefix++)
                if (starts_with(path_name((*module)->path), *prefix))
                    return *module;
    return libc->target->program;
}

struct range libc_thread_stack(struct libc *libc, const struct thread *thread)
{
    return record_of(libc, thread)->stack;
}

const struct thread *libc_stack_owner(struct libc *libc, uint64_t address)
{
    read_once(libc);
    const struct thread_record *record = vector_floor(&libc->by_stack, stack.start, address);
    return record && address < record->stack.end ? record->thread : NULL;
}

const struct range_vector *libc_ended_stacks(struct libc *libc)
{
    if (!libc->has_ended_stacks && libc_is_known(libc) && libc->library->ended_stacks) {
        libc->library->ended_stacks(libc, &libc->ended_stacks);
        vector_sort(&libc->ended_stacks, compare_leading_u64);
    }
    libc->has_ended_stacks = true;
    return &libc->ended_stacks;
}

bool libc_is_dead_stack(struct libc *libc, uint64_t address)
{
    const struct thread *owner = libc_stack_owner(libc, address);
    if (owner)
        return address + architecture.red_zone < registers_sp(&owner->registers);
    if (target_module_at(libc->target, address))
        return false;
    const struct range_vector *ended = libc_ended_stacks(libc);
    const struct range *stack = vector_floor(ended, start, address);
    return stack && address < stack->end;
}

uint64_t libc_storage_size(struct libc *libc)
{
    if (libc->storage_size)
        return libc->storage_size;
    uint64_t size = STORAGE_RESERVE;
    vector_each (module, &libc->target->modules) {
        struct range segment;
        if (module_segment(*module, PT_TLS, &segment))
            size += min_u64(segment.end - segment.start, STORAGE_LIMIT) + STORAGE_ALIGNMENT;
    }
    return libc->storage_size = align_up(min_u64(size, STORAGE_LIMIT), WORD_SIZE);
}

struct range libc_thread_storage(struct libc *libc, const struct thread *thread)
{
    read_once(libc);
    uint64_t pointer = thread->thread_pointer, size = libc_storage_size(libc);
    if (pointer < size || pointer + size < pointer)
        return (struct range){0};
    return libc->has_storage_above ? (struct range){pointer, pointer + size}
                                   : (struct range){pointer - size, pointer};
}

bool libc_visit_thread_variable(struct libc *libc,
                                bool (*take)(void *context, const struct thread *thread,
                                             uint64_t address),
                                void *context)
{
    // A variable is at the same offset in every thread, so one success ends the search.
    uint64_t first = 0, last = UINT64_MAX;
    bool has_all = true;
    vector_each (thread, &libc->target->threads) {
        struct range storage = libc_thread_storage(libc, thread);
        has_all &= storage.end != 0;
        // The search goes away from the thread pointer, since a stack lies beyond the variables.
        for (uint64_t offset = first; offset <= last && offset < storage.end - storage.start;
             offset += WORD_SIZE)
            if (take(context, thread,
                     !libc->has_storage_above ? storage.end - WORD_SIZE - offset
                                              : storage.start + offset))
                first = last = offset;
    }
    return has_all;
}

void libc_module_storage(struct libc *libc, const struct thread *thread, struct address_vector *out)
{
    uint64_t slot = record_of(libc, thread)->storage_table, table, count, block;
    if (!slot || !target_read_word(libc->target, slot, &table) ||
        !target_read_word(libc->target, table + libc->library->storage_length_offset, &count))
        return;
    for (uint64_t i = 1; i <= min_u64(count, MODULE_LIMIT); i++)
        if (target_read_word(libc->target, table + i * libc->library->storage_entry_size, &block) &&
            target_region_at(libc->target, block))
            vector_push(out, block);
}

struct range libc_key_values(struct libc *libc, const struct thread *thread)
{
    return record_of(libc, thread)->key_values;
}

bool libc_pointer_guard(struct libc *libc, uint64_t *out)
{
    return libc_is_known(libc) && libc->library->pointer_guard &&
           libc->library->pointer_guard(libc, out);
}

struct libc_lock libc_lock_held_by(struct libc *libc, uint32_t id, bool may_outlive_owner)
{
    struct libc_lock lock = {true, id ? map_get(&libc->by_id, id) : NULL, (int)id};
    lock.is_abandoned = id && !lock.owner && !may_outlive_owner;
    // A thread whose record cannot be read may have that id.
    for (size_t i = 0; lock.is_abandoned && i < libc->records.count; i++)
        lock.is_abandoned = libc->records.items[i].address != 0;
    return lock;
}

bool libc_read_mutex(struct libc *libc, uint64_t address, struct libc_lock *out)
{
    return libc_is_known(libc) && libc->library->read_mutex &&
           libc->library->read_mutex(libc, address, out);
}

struct libc_wait libc_read_wait(struct libc *libc, const struct futex_wait *futex)
{
    struct libc_wait wait = {LIBC_WAIT_OTHER, futex->address};
    if (!libc_is_known(libc) || !libc->library->read_wait)
        return wait;
    wait = libc->library->read_wait(libc, futex);
    for (size_t i = 0; wait.kind == LIBC_WAIT_OTHER && i < libc->records.count; i++) {
        const struct thread_record *record = &libc->records.items[i];
        if (range_holds(record->joined_at, futex->address))
            wait = (struct libc_wait){LIBC_WAIT_JOIN, futex->address, {.owner = record->thread}};
    }
    return wait;
}
