#include "runtime/pending.h"

#include "runtime/libraries.h"
#include "runtime/objects.h"
#include "runtime/routes.h"
#include "value/standard.h"

enum {
    ERASURE_LIMIT = 4,  // of handlers that hide their type, one inside another
    POINTER_LIMIT = 16, // that are kept of a handler which no rule knows
};

// Where the words of interest lie in the handlers of one type.
struct handler_plan {
    const struct route *routes;
    size_t count;
    bool is_ruled; // they lead to objects that a rule or a library's code knows
};

static bool is_handle(const struct type *type)
{
    return is_standard(type, "coroutine_handle");
}

static bool wants_handle(void *context, const struct type *type)
{
    (void)context;
    return is_handle(type);
}

static bool wants_pointer(void *context, const struct type *type)
{
    (void)context;
    return type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE;
}

static const struct library_code *eraser_of(const struct type *type)
{
    for (const struct library_code *const *code = library_codes; *code; code++)
        if ((*code)->hides_handler && (*code)->hides_handler(type))
            return *code;
    return NULL;
}

static bool wants_ruled(void *runtimes, const struct type *type)
{
    return !type->is_declaration &&
           (runtimes_knows_type(runtimes, RULE_HANDLER, type) || eraser_of(type));
}

static const struct handler_plan *plan_for(struct runtimes *runtimes, const struct type *type)
{
    struct handler_plan *plan = map_get(&runtimes->handlers, (uintptr_t)type);
    if (plan)
        return plan;
    struct arena *arena = &runtimes->rules.arena;
    plan = ARENA_NEW(arena, struct handler_plan);
    SCOPED(vector_deinit) struct route_vector routes = {0};
    struct object start = object_at(type, 0);
    routes_find(&(struct route_search){wants_ruled, runtimes, ROUTE_HOP_LIMIT}, start, &routes);
    plan->is_ruled = routes.count > 0;
    if (!plan->is_ruled) {
        routes_find(&(struct route_search){wants_handle, .hop_limit = 1}, start, &routes);
        routes_find(&(struct route_search){wants_pointer}, start, &routes);
    }
    plan->count = min_u64(routes.count, POINTER_LIMIT);
    plan->routes = arena_copy(arena, routes.items, plan->count, sizeof(*routes.items));
    return map_insert(&runtimes->handlers, (uintptr_t)type)->pointer = plan;
}

static void add_handler(struct runtimes *runtimes, struct object handler,
                        const struct awaited *awaited, int erasures)
{
    if (!handler.type || handler.location.kind != LOCATION_MEMORY || erasures > ERASURE_LIMIT)
        return;
    struct target *target = runtimes->values->target;
    const struct handler_plan *plan = plan_for(runtimes, handler.type);
    for (const struct route *route = plan->routes; route < plan->routes + plan->count; route++) {
        uint64_t base = route_follow(target, route, handler.location.address);
        struct object end = object_part(route->end, route->end.type, base);
        struct pending_pointer pending = {.place = end.location.address, .awaited = awaited};
        const struct library_code *eraser = plan->is_ruled ? eraser_of(end.type) : NULL;
        if (!base)
            continue;
        if (eraser)
            return add_handler(runtimes, eraser->hidden_handler(runtimes, end), awaited,
                               erasures + 1);
        if (plan->is_ruled) {
            runtimes_handler_resumes(runtimes, end, &pending.pointer);
            pending.pointer = align_down(pending.pointer, WORD_SIZE); // libraries keep flags there
        } else {
            target_read_word(target, pending.place, &pending.pointer);
            pending.link = !is_handle(end.type) ? PENDING_POINTS
                           : route->hops > 0    ? PENDING_HANDLE
                                                : PENDING_RESUMES;
        }
        if (pending.pointer)
            vector_push(&runtimes->pause.pending, pending);
        if (pending.pointer && pending.link == PENDING_RESUMES)
            return;
    }
}

void pending_add(struct runtimes *runtimes, struct object handler, const struct awaited *awaited)
{
    add_handler(runtimes, handler, awaited, 0);
}

void pending_add_untyped(struct runtimes *runtimes, uint64_t operation,
                         const struct awaited *awaited)
{
    struct heap_block block = heap_block_at(runtimes->values->heap, operation);
    uint64_t end =
        block.start ? min_u64(block.start + block.size, operation + POINTER_LIMIT * WORD_SIZE) : 0;
    for (uint64_t place = operation, word; place + WORD_SIZE <= end; place += WORD_SIZE)
        if (target_read_word(runtimes->values->target, place, &word) && word)
            vector_push(&runtimes->pause.pending,
                        (struct pending_pointer){word, place, PENDING_POINTS, awaited});
}

static int compare_pending(const void *left, const void *right)
{
    const struct pending_pointer *a = left, *b = right;
    return compare_u64(a->pointer, b->pointer) ?: compare_u64(a->awaited->kind, b->awaited->kind);
}

const struct pending_pointers *runtimes_pending(struct runtimes *runtimes)
{
    struct runtimes_pause *pause = &runtimes->pause;
    if (pause->has_pending)
        return &pause->pending;
    pause->has_pending = true;
    for (const struct library_code *const *code = library_codes; *code; code++)
        if ((*code)->read_queues)
            (*code)->read_queues(runtimes);
    vector_sort(&pause->pending, compare_pending);
    return &pause->pending;
}

void runtimes_pending_in(struct runtimes *runtimes, struct range range, enum pending_link link,
                         struct awaited_set *out)
{
    const struct pending_pointers *all = runtimes_pending(runtimes);
    for (size_t i = count_up_to(all->items, all->count, sizeof(*all->items), 0, range.start - 1);
         i < all->count && all->items[i].pointer < range.end; i++)
        if (all->items[i].link == link)
            awaited_set_add(runtimes, out, all->items[i].awaited);
}
