#include "model/rust/locks.h"

#include "model/rust/fields.h"
#include "model/rust/joins.h"
#include "model/rust/stacks.h"

// Waiters are added at the head of the queue, and served from its tail.
enum lock_claim_kind place_in_line(struct rust *rust, struct object acquire)
{
    if (!field_number(rust, acquire, "queued"))
        return IS_IN_LINE;
    if (field_number(rust, acquire, "node.state") == 0)
        return WAS_HANDED_LOCK;
    return field_number(rust, acquire, "node.pointers.next") == 0 ? IS_FIRST_IN_LINE : IS_IN_LINE;
}

static void add_claims(struct rust *rust, const struct coroutine *coroutine)
{
    if (!rust_point_of(coroutine)->variant || coroutine->flags & RUST_IS_BETWEEN)
        return;
    SCOPED(value_walk_deinit) struct value_walk walk = {rust, rust->target->reader};
    walk_state(&walk, rust_point_of(coroutine), HELD_LOCKS, coroutine_start(coroutine));
    vector_each (find, &walk) {
        const struct resource *resource = find->plan->resource;
        struct lock_claim claim = {
            resource->kind == RESOURCE_GUARD ? HOLDS_GUARD : place_in_line(rust, find_object(find)),
            *coroutine,
            find->ownership == OWNERSHIP_UNKNOWN || coroutine->flags & COROUTINE_STATE_INFERRED};
        struct object semaphore = find->ownership == OWNERSHIP_MOVED || claim.kind == IS_IN_LINE
                                      ? no_object
                                      : field_of(rust, find_object(find), resource->subject);
        if (!semaphore.type)
            continue;
        struct map_entry *first = map_insert(&rust->pause.claims, semaphore.location.address);
        claim.next = first->pointer;
        first->pointer = arena_copy(&rust->pause.arena, &claim, 1, sizeof(claim));
    }
}

// A point has plans for its futures once any coroutine was found there.
static bool may_hold_locks(struct rust *rust, struct rust_type *type)
{
    for (struct rust_point *point = type->points; point < type->points + type->point_count; point++)
        if (point->plans[OWNED_FUTURES] && plan_slots(rust, point, HELD_LOCKS)->count > 0)
            return true;
    return false;
}

static void find_claims(struct rust *rust)
{
    struct frame_finder *finder = rust->base.context->finder;
    SCOPED(vector_deinit) struct coroutine_vector coroutines = {0};
    // Only the scan brings the types to light.
    finder->all_of_type(finder, NULL, &coroutines);
    rust_on_stacks(&rust->base, &coroutines);
    SCOPED(map_deinit) struct map from_stacks = {0};
    vector_each (coroutine, &coroutines)
        if (map_add(&from_stacks, coroutine->address))
            add_claims(rust, coroutine);
    SCOPED(vector_deinit) struct {
        VECTOR_OF(struct rust_type *);
    } types = {0};
    map_each (entry, &rust->types)
        vector_push(&types, entry->pointer);
    vector_each (type, &types) {
        coroutines.count = 0;
        if (may_hold_locks(rust, *type))
            finder->all_of_type(finder, &(*type)->base, &coroutines);
        vector_each (coroutine, &coroutines)
            if (!map_find(&from_stacks, coroutine->address))
                add_claims(rust, coroutine);
    }
}

const struct lock_claim *claims_on(struct rust *rust, uint64_t semaphore)
{
    if (!rust->pause.has_claims)
        find_claims(rust);
    rust->pause.has_claims = true;
    return map_get(&rust->pause.claims, semaphore);
}

// Notes the task's coroutines that no poll reaches. One may be polled by another than its owner,
// which has lent it, so the search follows what each polls and not what it owns.
static void find_unpolled(struct rust *rust, uint64_t header)
{
    SCOPED(vector_deinit) struct coroutine_vector all = {0}, reached = {0};
    SCOPED(map_deinit) struct map waiting = {0};
    coroutines_of_task(rust, header, &all);
    vector_each (coroutine, &all) {
        if (coroutine->state == COROUTINE_RUNNING && header)
            return;
        if (coroutine->memo[0] && coroutine->state != COROUTINE_RUNNING)
            map_insert(&waiting, future_key(coroutine_start(coroutine), rust_type_of(coroutine)))
                ->pointer = coroutine;
        else
            vector_push(&reached, *coroutine);
    }
    for (size_t i = 0; i < reached.count; i++) {
        SCOPED(value_walk_deinit) struct value_walk walk = {rust, rust->target->reader};
        walk_polled(&walk, &reached.items[i]);
        if (walk.met_unknown_type || reached.items[i].flags & RUST_IS_BETWEEN)
            return;
        vector_each (find, &walk) {
            struct map_entry *entry =
                find->plan->async ? map_find(&waiting, future_key(find->address, find->plan->async))
                                  : NULL;
            if (entry && entry->pointer)
                vector_push(&reached, *(struct coroutine *)entry->pointer);
            if (entry)
                entry->pointer = NULL;
        }
    }
    map_each (entry, &waiting)
        if (entry->pointer)
            map_add(&rust->pause.unpolled, ((struct coroutine *)entry->pointer)->address);
}

bool is_being_polled(struct rust *rust, const struct coroutine *coroutine)
{
    if (map_add(&rust->pause.searched_for_unpolled, coroutine->memo[1]))
        find_unpolled(rust, coroutine->memo[1]);
    return !map_find(&rust->pause.unpolled, coroutine->address);
}
