#include "model/rust/walk.h"

#include "model/rust/moves.h"

enum {
    VALUE_NESTING_LIMIT = 512,
    ELEMENT_LIMIT = 1 << 24,
    EMPTY_BUCKET = 0x80, // in a control byte of a hash table
    // Only damage makes owning pointers run in a circle, so a few are followed without a record.
    UNRECORDED_POINTERS = 16,
};

struct dynamic_plan {
    uint64_t vtable;
    enum quarry quarry;
    const struct plan *plan;
    const struct type *type; // NULL if it is unknown
    const struct dynamic_plan *next;
};

// The way from where the walk started.
struct route {
    enum quarry quarry;
    unsigned depth;
    struct find find;
};

void value_walk_deinit(struct value_walk *walk)
{
    free(walk->items);
    map_deinit(&walk->seen);
}

static const struct dynamic_plan *dynamic_plan(struct rust *rust, uint64_t vtable,
                                               enum quarry quarry)
{
    _Atomic(const struct dynamic_plan *) *bucket =
        &rust->dynamic_plans[hash_scramble(vtable) % VTABLE_BUCKETS];
    for (const struct dynamic_plan *known = *bucket; known; known = known->next)
        if (known->vtable == vtable && known->quarry == quarry)
            return known;
    static const struct dynamic_plan wild;
    if (!target_module_at(rust->target, vtable))
        return &wild;
    pthread_mutex_lock(&model_preparation);
    struct dynamic_plan *added = ARENA_NEW(&rust->arena, struct dynamic_plan);
    const struct type *type = type_of_vtable(rust, vtable);
    *added = (struct dynamic_plan){vtable, quarry, type ? plan_for(rust, type, quarry) : NULL, type,
                                   *bucket};
    *bucket = added;
    pthread_mutex_unlock(&model_preparation);
    return added;
}

static bool follow(struct value_walk *walk, const struct plan *plan, uint64_t source,
                   struct route *route, uint64_t *out)
{
    if (route->find.ownership == OWNERSHIP_MOVED || !reader_word(walk->reader, source, out) ||
        *out == 0 || *out != address_in_memory(*out))
        return false;
    route->find.is_in_place = false;
    return ++walk->pointers_followed <= UNRECORDED_POINTERS ||
           map_add(&walk->seen, hash_mix(*out, (uintptr_t)plan));
}

static void walk_part(struct value_walk *walk, const struct plan *plan, uint64_t address,
                      struct route route);

static void walk_elements(struct value_walk *walk, const struct plan *plan, uint64_t first,
                          uint64_t count, struct route route)
{
    uint8_t last;
    if (count - 1 < ELEMENT_LIMIT &&
        reader_read(walk->reader, first + count * plan->size - 1, &last, 1))
        for (uint64_t i = 0; i < count; i++)
            walk_part(walk, plan->parts[0].plan, first + i * plan->size, route);
}

static void walk_ring(struct value_walk *walk, const struct plan *plan, uint64_t address,
                      struct route route)
{
    uint64_t first, count, head, capacity;
    if (!follow(walk, plan, address + plan->pointer, &route, &first) ||
        !reader_word(walk->reader, address + plan->second, &count) ||
        !reader_word(walk->reader, address + plan->head, &head) ||
        !reader_word(walk->reader, address + plan->capacity, &capacity) || count > capacity ||
        head >= capacity)
        return;
    uint64_t to_end = min_u64(count, capacity - head);
    walk_elements(walk, plan, first + head * plan->size, to_end, route);
    walk_elements(walk, plan, first, count - to_end, route);
}

// The buckets lie before their control bytes, last first.
static void walk_table(struct value_walk *walk, const struct plan *plan, uint64_t address,
                       struct route route)
{
    uint64_t control, mask;
    uint8_t byte;
    if (!follow(walk, plan, address + plan->pointer, &route, &control) ||
        !reader_word(walk->reader, address + plan->second, &mask) || mask & (mask + 1))
        return;
    for (uint64_t i = 0;
         mask < ELEMENT_LIMIT && i <= mask && reader_read(walk->reader, control + i, &byte, 1); i++)
        if (!(byte & EMPTY_BUCKET))
            walk_part(walk, plan->parts[0].plan, control - (i + 1) * plan->size, route);
}

static void walk_variant(struct value_walk *walk, const struct plan *plan, uint64_t address,
                         struct route route)
{
    uint64_t value = 0;
    if (!reader_read(walk->reader, address + plan->pointer, &value, plan->size))
        return;
    const struct variant *active = variant_of_value(plan->variants, value);
    for (size_t i = 0; i < plan->part_count; i++)
        if (plan->parts[i].variant == active)
            walk_part(walk, plan->parts[i].plan, address + plan->parts[i].offset, route);
}

static void walk_part(struct value_walk *walk, const struct plan *plan, uint64_t address,
                      struct route route)
{
    if (!plan || ++route.depth > VALUE_NESTING_LIMIT)
        return;
    route.find.is_joined |= plan->needs_all;
    uint64_t pointee, second;
    switch (plan->kind) {
    case PLAN_ASYNC:
    case PLAN_RESOURCE:
        route.find.plan = plan;
        route.find.address = address;
        vector_push(walk, route.find);
        break;
    case PLAN_FIELDS:
        for (size_t i = 0; i < plan->part_count; i++)
            walk_part(walk, plan->parts[i].plan, address + plan->parts[i].offset, route);
        break;
    case PLAN_ENUM:
        walk_variant(walk, plan, address, route);
        break;
    case PLAN_POINTER:
        if (follow(walk, plan, address + plan->pointer, &route, &pointee))
            walk_part(walk, plan->parts[0].plan, pointee, route);
        break;
    case PLAN_DYNAMIC:
        if (follow(walk, plan, address + plan->pointer, &route, &pointee) &&
            reader_word(walk->reader, address + plan->second, &second)) {
            const struct dynamic_plan *dynamic = dynamic_plan(walk->rust, second, route.quarry);
            walk->met_unknown_type |= !dynamic->type;
            if (!dynamic->type && !walk->is_trial && route.find.ownership == OWNERSHIP_CERTAIN)
                walk->rust->has_met_unknown_type = true;
            walk_part(walk, dynamic->plan, pointee, route);
        }
        break;
    case PLAN_ARRAY:
        walk_elements(walk, plan, address, plan->count, route);
        break;
    case PLAN_SLICE:
        if (follow(walk, plan, address + plan->pointer, &route, &pointee) &&
            reader_word(walk->reader, address + plan->second, &second))
            walk_elements(walk, plan, pointee, second, route);
        break;
    case PLAN_RING:
        walk_ring(walk, plan, address, route);
        break;
    case PLAN_TABLE:
        walk_table(walk, plan, address, route);
        break;
    case PLAN_LIST:
        route.find.is_in_list = true;
        for (uint64_t link = address + plan->pointer; follow(walk, plan, link, &route, &pointee);
             link = pointee + plan->second)
            walk_part(walk, plan->parts[0].plan, pointee + plan->parts[0].offset, route);
        break;
    }
}

void walk_value(struct value_walk *walk, const struct plan *plan, enum quarry quarry,
                uint64_t address)
{
    walk_part(walk, plan, address, (struct route){quarry, .find.is_in_place = true});
}

const struct type *boxed_type(struct rust *rust, struct reader *reader, const struct plan *plan,
                              uint64_t address)
{
    for (; plan && plan->kind == PLAN_FIELDS && plan->part_count == 1 &&
           type_size(plan->type) == 2 * WORD_SIZE;
         plan = plan->parts->plan)
        address += plan->parts->offset;
    uint64_t vtable;
    return plan && plan->kind == PLAN_DYNAMIC &&
                   reader_word(reader, address + plan->second, &vtable)
               ? dynamic_plan(rust, vtable, OWNED_FUTURES)->type
               : NULL;
}

// Where DWARF has lost a variable, a future in it can still be reached from what is awaited.
static void add_hidden_futures(struct value_walk *walk, struct rust_point *point, uint64_t address,
                               size_t first)
{
    SCOPED(value_walk_deinit) struct value_walk polled = {walk->rust, walk->reader};
    walk_state(&polled, point, POLLED_THINGS, address);
    vector_each (find, &polled) {
        bool is_new = find->plan->async && find->address - address < point->base.type->size;
        for (size_t i = first; i < walk->count && is_new; i++)
            is_new = walk->items[i].address != find->address;
        if (is_new)
            vector_push(walk, *find);
    }
}

void walk_state(struct value_walk *walk, struct rust_point *point, enum quarry quarry,
                uint64_t address)
{
    const struct slot_plans *plans = point->plans[quarry];
    if (!plans) {
        pthread_mutex_lock(&model_preparation);
        plans = plan_slots(walk->rust, point, quarry);
        pthread_mutex_unlock(&model_preparation);
    }
    size_t first = walk->count;
    const struct moves *moves = NULL;
    for (const struct slot_plan *each = plans->items; each < plans->items + plans->count; each++) {
        struct route route = {quarry, .find.is_in_place = true};
        if (point->slots[each->slot].kind != SLOT_AWAITEE && point->index != UNRESUMED) {
            moves = moves ?: moves_at(walk->rust, walk->reader, point, address);
            route.find.ownership = !moves->is_known                ? OWNERSHIP_UNKNOWN
                                   : moves->is_dropped[each->slot] ? OWNERSHIP_CERTAIN
                                                                   : OWNERSHIP_MOVED;
        }
        walk_part(walk, each->plan, address + each->offset, route);
    }
    if (plans->has_hidden_slots && quarry == OWNED_FUTURES)
        add_hidden_futures(walk, point, address, first);
}

bool coroutine_of_find(struct reader *reader, const struct find *find,
                       const struct coroutine *parent, struct coroutine *out)
{
    const struct rust_point *point = stored_point(reader, find->plan->async, find->address);
    if (!point || point->index == RETURNED || point->index == PANICKED)
        return false;
    bool is_pinned = point->index != UNRESUMED && find->is_in_place;
    // One that has not started is far more often what a move has left behind than it is waiting.
    if (find->ownership != OWNERSHIP_CERTAIN &&
        (find->ownership == OWNERSHIP_MOVED ? !is_pinned : point->index == UNRESUMED))
        return false;
    uint32_t inherited =
        COROUTINE_UNCONFIRMED | COROUTINE_STATE_INFERRED | RUST_IS_QUEUED | RUST_UNDER_BLOCK_ON;
    if (parent->address == 0 && parent->state != COROUTINE_RUNNING)
        inherited |= COROUTINE_STARTS_TASK | RUST_HAS_JOINER;
    *out = (struct coroutine){
        .address = find->address,
        .point = &point->base,
        .memo = {parent->address, parent->memo[1]},
        .flags = COROUTINE_EMBEDDED | (parent->flags & inherited),
        .state = point->index == UNRESUMED ? COROUTINE_UNSTARTED : COROUTINE_SUSPENDED,
    };
    if (find->ownership == OWNERSHIP_UNKNOWN && !is_pinned)
        out->flags |= COROUTINE_STATE_INFERRED;
    if (find->address != coroutine_start(parent))
        return true;
    unsigned suffix = (address_suffix(parent->address) ?: 1) + 1;
    out->address = address_with_suffix(find->address, suffix);
    return suffix <= SUFFIX_LIMIT;
}

// Async functions may recurse to any depth, so this keeps a stack of its own.
void add_coroutines(struct value_walk *walk, const struct coroutine *parent,
                    struct coroutine_vector *out)
{
    SCOPED(vector_deinit) struct coroutine_vector later = {0};
    for (struct coroutine current = *parent, child;;) {
        bool has_child = false;
        for (struct coroutine next; walk->count > 0;) {
            if (!coroutine_of_find(walk->reader, &walk->items[--walk->count], &current, &next))
                continue;
            if (has_child)
                vector_push(&later, child);
            child = next;
            has_child = true;
        }
        if (!has_child && later.count == 0)
            return;
        current = has_child ? child : later.items[--later.count];
        vector_push(out, current);
        walk_state(walk, rust_point_of(&current), OWNED_FUTURES, coroutine_start(&current));
    }
}
