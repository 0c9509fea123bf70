// What stands behind the Seastar future that a coroutine awaits? The future leads only to its
// promise. So the timers and locks that are within reach are asked whether they hold that promise.
#include "base/names.h"
#include "runtime/libraries.h"
#include "runtime/objects.h"
#include "runtime/routes.h"
#include "value/dynamic.h"
#include "value/standard.h"

enum {
    CONTINUATION_REACH = 256, // from its start to its own promise, past the value that it is given
    WAITER_LIMIT = 1 << 22,   // of all locks together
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
    uint64_t task = integer_of(inquiry, promise, "_task");
    if (!task)
        return;
    map_insert(noted, promise.location.address)->pointer = awaited;
    map_insert(noted, task)->pointer = awaited;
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

static bool is_waitable(void *runtimes, const struct type *type)
{
    return !type->is_declaration && runtimes_knows_type(runtimes, RULE_AWAITER, type);
}

static const struct awaited *search(struct inquiry *inquiry, struct object start)
{
    struct runtimes *runtimes = inquiry->runtimes;
    if (!start.type || start.location.kind != LOCATION_MEMORY)
        return NULL;
    struct route_vector *routes = map_get(&runtimes->waitables, (uintptr_t)start.type);
    if (!routes) {
        SCOPED(vector_deinit) struct route_vector found = {0};
        routes_find(&(struct route_search){is_waitable, runtimes, ROUTE_HOP_LIMIT},
                    object_at(start.type, 0), &found);
        routes = ARENA_NEW(&runtimes->rules.arena, struct route_vector);
        routes->items =
            arena_copy(&runtimes->rules.arena, found.items, found.count, sizeof(*found.items));
        routes->count = found.count;
        map_insert(&runtimes->waitables, (uintptr_t)start.type)->pointer = routes;
    }
    vector_each (route, routes) {
        uint64_t base = route_follow(inquiry->target, route, start.location.address);
        if (base)
            note_candidate(inquiry, object_part(route->end, route->end.type, base),
                           object_part(route->around, route->around.type, base));
    }
    return map_get(&runtimes->pause.noted, inquiry->key);
}

// The continuation whose own promise this is, as after `.then()`; or an object with no type.
static struct object continuation_around(struct inquiry *inquiry, uint64_t promise)
{
    struct runtimes *runtimes = inquiry->runtimes;
    uint64_t vtable;
    for (uint64_t start = promise - WORD_SIZE;
         promise - start <= CONTINUATION_REACH && target_read_word(inquiry->target, start, &vtable);
         start -= WORD_SIZE) {
        if (!target_module_at(inquiry->target, vtable))
            continue;
        if (!map_find(&runtimes->types_by_code, vtable))
            map_insert(&runtimes->types_by_code, vtable)->pointer =
                (void *)object_by_vtable(runtimes->values, start).type;
        struct object whole = object_at(map_get(&runtimes->types_by_code, vtable), start);
        if (object_member(whole, "_pr").location.address == promise)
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

static bool read_awaiter(struct runtimes *runtimes, const struct waiting_frame *frame,
                         struct awaited *out)
{
    struct inquiry inquiry = {runtimes, runtimes->values->target};
    const struct type *type = type_unalias(frame->awaiter.type);
    if (!type->name || !strstr(type->name, "awaiter") ||
        !starts_with(type_spelling(type), "seastar::") ||
        !(inquiry.key = integer_of(&inquiry, frame->awaiter, "_future._promise")))
        return false;
    struct object continuation = continuation_around(&inquiry, inquiry.key);
    if (continuation.type)
        inquiry.key = continuation.location.address;
    const struct awaited *found = map_get(&runtimes->pause.noted, inquiry.key);
    found = found ?: search(&inquiry, continuation) ?: search_variables(&inquiry, frame);
    if (found)
        *out = *found;
    return found != NULL;
}

const struct library_code seastar_code = {.read_awaiter = read_awaiter};
