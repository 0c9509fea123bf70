#include "model/cxx/waits/libraries.h"

#include "base/address.h"
#include "model/cxx/links/links.h"
#include "model/cxx/links/resolve.h"
#include "model/cxx/waits/outside_awaiter.h"
#include "model/models.h"
#include "runtime/objects.h"
#include "runtime/pending.h"

enum {
    ANCESTOR_LIMIT = 256,
    CALL_DEPTH_LIMIT = 8, // of a library's coroutines that serve one call of the user's
};

static bool move_to_awaiter(struct waits *waits, struct coroutine *coroutine)
{
    SCOPED(vector_deinit) struct address_vector parents = {0};
    links_awaiters(waits->links, coroutine, &parents);
    return parents.count > 0 && links_resolve(waits->links, parents.items[0], TO_FRAME, coroutine);
}

static void add_to_chain(struct waits *waits, const struct pending_pointer *pending)
{
    struct runtimes *runtimes = waits->context->runtimes;
    struct coroutine coroutine;
    if (pending->link == PENDING_POINTS ||
        !(links_resolve(waits->links, pending->pointer, TO_ANYTHING, &coroutine) ||
          links_resolve(waits->links, pending->pointer, TO_PROMISE, &coroutine)) ||
        (pending->link == PENDING_HANDLE &&
         pending->place - coroutine.address >= coroutine.point->type->size))
        return;
    int depth = 0;
    do {
        struct map_entry *entry = map_insert(&waits->chains, coroutine.address);
        if (!entry->pointer)
            entry->pointer = ARENA_NEW(&runtimes->pause.arena, struct awaited_set);
        awaited_set_add(runtimes, entry->pointer, pending->awaited);
    } while (++depth < ANCESTOR_LIMIT && move_to_awaiter(waits, &coroutine));
}

static struct awaited_set pending_set(struct waits *waits, const struct coroutine *coroutine)
{
    struct runtimes *runtimes = waits->context->runtimes;
    if (!waits->has_chains) {
        const struct pending_pointers *all = runtimes_pending(runtimes);
        vector_each (pending, all)
            add_to_chain(waits, pending);
        waits->has_chains = true;
    }
    const struct awaited_set *known = map_get(&waits->chains, coroutine->address);
    struct awaited_set set = known ? *known : (struct awaited_set){0};
    struct cxx_slot slot = cxx_point_of(coroutine)->awaiter;
    uint64_t start = coroutine->address + slot.offset;
    if (slot.type && slot.offset && runtimes_pending(runtimes)->count > 0)
        runtimes_pending_in(runtimes, (struct range){start, start + type_size(slot.type)},
                            PENDING_POINTS, &set);
    return set;
}

struct cxx_waiting_frame {
    struct waiting_frame base;
    struct coroutine coroutine;
};

static void read_variables(const struct waiting_frame *frame, struct arena *arena,
                           struct variable_vector *out)
{
    coroutine_variables(&CONTAINER_OF(frame, struct cxx_waiting_frame, base)->coroutine, NULL,
                        arena, out);
}

// A library's sleep may be a coroutine that awaits another, which awaits a mere event.
static bool read_calls(struct waits *waits, struct cxx_waiting_frame frame, struct arena *scratch,
                       struct awaited *out)
{
    struct runtimes *runtimes = waits->context->runtimes;
    bool is_found = false;
    for (int depth = 0; depth < CALL_DEPTH_LIMIT; depth++) {
        frame.base.function = frame.coroutine.point->type->function;
        is_found |= runtimes_read_call(runtimes, &frame.base, scratch, out);
        if (!point_library(frame.coroutine.point) || !move_to_awaiter(waits, &frame.coroutine))
            break;
    }
    return is_found;
}

void library_add_holder(struct waits *waits, const struct type *type, struct arena *arena,
                        struct wait *wait)
{
    uint64_t word;
    struct coroutine holder;
    if (!runtimes_lock_holder(waits->context->runtimes, object_at(type, wait->object), &word))
        return;
    wait->kind = WAIT_MUTEX;
    if (!word || !(links_resolve(waits->links, word, TO_ANYTHING, &holder) ||
                   links_resolve(waits->links, word, TO_PROMISE, &holder)))
        return;
    wait->blockers = arena_copy(arena, &holder.address, 1, sizeof(holder.address));
    wait->blocker_count = 1;
    if (wait->description)
        wait->description = arena_format(arena, "%s, held by %s", wait->description,
                                         address_text(holder.address).chars);
}

static bool is_known_point(struct waits *waits, const struct cxx_point *point)
{
    struct runtimes *runtimes = waits->context->runtimes;
    const char *function = point->base.type->function;
    struct map_entry *entry = map_insert(&waits->known_points, (uintptr_t)point);
    if (!entry->number)
        entry->number =
            1 + (runtimes_knows_awaiter(runtimes, function, point->awaiter.type) ||
                 runtimes_knows_call(runtimes, function) || point_library(&point->base));
    return entry->number == 2;
}

bool library_find_wait(struct waits *waits, const struct coroutine *coroutine, bool describe,
                       struct arena *arena, struct wait *out)
{
    struct runtimes *runtimes = waits->context->runtimes;
    struct awaited_set set = pending_set(waits, coroutine);
    if (awaited_set_wait(runtimes, &set, describe ? arena : NULL, out))
        return true;
    if (!is_known_point(waits, cxx_point_of(coroutine)))
        return false;

    struct cxx_slot slot = cxx_point_of(coroutine)->awaiter;
    struct cxx_waiting_frame frame = {{coroutine->point->type->function,
                                       object_at(slot.type, coroutine->address + slot.offset),
                                       read_variables},
                                      *coroutine};
    if (!slot.offset)
        frame.base.awaiter.location = no_object.location;
    if (!slot.offset && runtimes_knows_type(runtimes, RULE_AWAITER, slot.type)) {
        uint64_t address = outside_awaiter_find(waits, coroutine);
        frame.base.awaiter = address ? object_at(slot.type, address) : frame.base.awaiter;
    }
    struct awaited awaited, called;
    bool is_found = runtimes_read_awaiter(runtimes, &frame.base, &awaited);
    if (read_calls(waits, frame, arena, &called) && (!is_found || called.kind != awaited.kind))
        awaited = called;
    else if (!is_found)
        return false;
    *out = awaited_wait(runtimes, &awaited, describe ? arena : NULL);
    if (awaited.kind == WAIT_MUTEX && awaited.object)
        library_add_holder(waits, awaited.type, arena, out);
    return true;
}
