// What stands behind the Seastar future that a coroutine awaits? The future leads only to its
// promise. So the timers and locks that are within reach are asked whether they hold that promise.
#include "debuginfo/globals.h"
#include "runtime/libraries.h"
#include "runtime/objects.h"
#include "value/standard.h"

enum {
    CONTINUATION_REACH = 256, // from its start to its own promise, past the value that it is given
    CONTINUATION_LIMIT = 16,  // in a row
    GLOBALS_KEY = 0,          // is noted once they have been searched
    GLOBALS_DWARF_LIMIT = 64 * MIB, // a fraction of a second
    WAITER_LIMIT = 1 << 22,         // of all locks together
};

struct inquiry {
    struct runtimes *runtimes;
    struct target *target;
    uint64_t key; // the promise, or the continuation that the promise that is sought will run
};

static uint64_t integer_of(struct inquiry *inquiry, struct object object, const char *path)
{
    uint64_t value = 0;
    object_integer(inquiry->target, object_member(object, path), &value);
    return value;
}

// All the promises of a lock are noted at once, so that its list is read once for all its waiters.
static void note_promise(struct inquiry *inquiry, struct object promise, struct awaited *awaited)
{
    struct map *noted = &inquiry->runtimes->pause.noted;
    // Each continuation has a promise of its own, on which the next one hangs.
    for (int count = 0; promise.type && count < CONTINUATION_LIMIT; count++) {
        uint64_t task = integer_of(inquiry, promise, "_task");
        if (!task)
            return;
        map_insert(noted, promise.location.address)->pointer = awaited;
        map_insert(noted, task)->pointer = awaited;
        promise = object_member(runtimes_object_by_vtable(inquiry->runtimes, task), "_pr");
    }
}

static void note_waiter(struct inquiry *inquiry, struct object waiter, struct awaited *awaited)
{
    struct object payload = object_member(waiter, "payload");
    uint64_t is_engaged = true;
    if (payload.type)
        object_integer(inquiry->target, standard_selector(payload), &is_engaged);
    if (is_engaged)
        note_promise(inquiry,
                     object_member(payload.type ? standard_alternative(payload, 1) : waiter, "pr"),
                     awaited);
}

// The first waiter may lie apart. The others lie in chunks, each of which is a ring.
static void note_waiters(struct inquiry *inquiry, struct object lock, struct awaited *awaited)
{
    struct target *target = inquiry->target;
    struct map *noted = &inquiry->runtimes->pause.noted;
    struct object front = object_member(lock, "_wait_list._front");
    if (front.type)
        note_waiter(inquiry, object_dereference(target, standard_pointer(front)), awaited);
    struct object next =
        object_any_member(lock, "_wait_list._list._front_chunk|_waiters._front_chunk");
    for (struct object chunk;
         (chunk = object_dereference(target, next)).location.kind == LOCATION_MEMORY &&
         noted->count < WAITER_LIMIT && map_add(noted, ~chunk.location.address);
         next = object_member(chunk, "next")) {
        struct object items = object_member(chunk, "items");
        uint64_t room = items.type ? type_unalias(items.type)->count : 0;
        uint32_t begin = (uint32_t)integer_of(inquiry, chunk, "begin");
        uint32_t count = (uint32_t)integer_of(inquiry, chunk, "end") - begin;
        for (uint64_t i = 0; i < count && count <= room; i++)
            note_waiter(inquiry, object_member(object_element(items, (begin + i) % room), "data"),
                        awaited);
    }
}

// A sleep is a timer and, beside it, the promise that the timer fulfils.
static void note_candidate(struct inquiry *inquiry, struct object candidate, struct object around)
{
    struct runtimes_pause *pause = &inquiry->runtimes->pause;
    struct awaited awaited;
    if (!map_add(&pause->noted, ~candidate.location.address) ||
        !runtimes_read_waitable(inquiry->runtimes, candidate, &awaited))
        return;
    awaited.reason =
        REASON(AGREEMENT, "that object holds the promise which the awaited future hangs on");
    awaited.is_steady = strstr(type_unalias(candidate.type)->name, "lowres_clock");
    struct awaited *kept = arena_copy(&pause->arena, &awaited, 1, sizeof(awaited));
    if (awaited.kind == WAIT_TIMER)
        note_promise(inquiry, object_member(around, "done"), kept);
    else
        note_waiters(inquiry, candidate, kept);
}

static const struct awaited *search(struct inquiry *inquiry, struct object start)
{
    SCOPED(vector_deinit) struct waitable_vector found = {0};
    runtimes_find_waitables(inquiry->runtimes, start, &found);
    vector_each (each, &found)
        note_candidate(inquiry, each->object, each->around);
    return map_get(&inquiry->runtimes->pause.noted, inquiry->key);
}

// The continuation whose own promise this is, as after `.then()`, or the waiter on a condition.
static struct object owner_of(struct inquiry *inquiry, uint64_t promise)
{
    for (uint64_t back = WORD_SIZE; back <= CONTINUATION_REACH; back += WORD_SIZE) {
        struct object whole = runtimes_object_by_vtable(inquiry->runtimes, promise - back);
        if (whole.type && type_size(whole.type) > back)
            return whole;
    }
    return no_object;
}

static const struct awaited *search_variables(struct inquiry *inquiry,
                                              const struct waiting_frame *frame)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    frame->variables(frame, &arena, &variables);
    const struct awaited *found = NULL;
    vector_each (variable, &variables)
        if (!found && variable->role != VARIABLE_PROMISE && variable->role != VARIABLE_AWAITER)
            found = search(inquiry, variable->object);
    return found;
}

static const struct awaited *search_globals(struct inquiry *inquiry)
{
    struct runtimes *runtimes = inquiry->runtimes;
    SCOPED(vector_deinit) struct global_vector globals = {0};
    if (!inquiry->target->program || !map_add(&runtimes->pause.noted, GLOBALS_KEY))
        return NULL;
    debuginfo_globals(runtimes->values->debuginfo, inquiry->target->program, GLOBALS_DWARF_LIMIT,
                      &globals);
    vector_each (global, &globals)
        search(inquiry, object_at(global->type, global->address));
    return map_get(&runtimes->pause.noted, inquiry->key);
}

static bool knows_awaiter(__attribute__((unused)) const char *function, const struct type *awaiter)
{
    const struct type *type = awaiter ? type_unalias(awaiter) : NULL;
    return type && type->name && strstr(type->name, "awaiter") &&
           starts_with(type_spelling(type), "seastar::");
}

static bool read_awaiter(struct runtimes *runtimes, const struct waiting_frame *frame,
                         struct awaited *out)
{
    struct inquiry inquiry = {runtimes, runtimes->values->target};
    inquiry.key = integer_of(&inquiry, frame->awaiter, "_future._promise");
    if (!inquiry.key)
        return false;
    struct object continuation = owner_of(&inquiry, inquiry.key);
    if (runtimes_read_waitable(runtimes, continuation, out))
        return true;
    if (object_member(continuation, "_pr").location.address == inquiry.key)
        inquiry.key = continuation.location.address;
    const struct awaited *found = map_get(&runtimes->pause.noted, inquiry.key);
    found = found ?: search(&inquiry, continuation) ?: search_variables(&inquiry, frame) ?: search_globals(&inquiry);
    if (found)
        *out = *found;
    return found != NULL;
}

const struct library_code seastar_code = {.knows_awaiter = knows_awaiter,
                                          .read_awaiter = read_awaiter};
