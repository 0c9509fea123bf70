// A pthread mutex names the thread that took it, but not the coroutine that then suspended.
#include "analysis/doctor/checks.h"
#include "runtime/objects.h"

enum {
    GUARD_LIMIT = 4
};

// The variables that are guards at one suspend point. Their addresses are offsets in the frame.
struct guards {
    size_t count;
    struct variable items[GUARD_LIMIT];
};

static struct guards *find_guards(struct runtimes *runtimes, const struct coroutine *coroutine,
                                  struct arena *arena)
{
    struct guards *guards = ARENA_NEW(arena, struct guards);
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    coroutine_variables(coroutine, NULL, arena, &variables);
    vector_each (variable, &variables) {
        struct location *location = &variable->object.location;
        if (variable->is_inferred || location->kind != LOCATION_MEMORY ||
            guards->count == GUARD_LIMIT ||
            !runtimes_knows_type(runtimes, RULE_GUARD, variable->object.type))
            continue;
        location->address -= coroutine->address;
        guards->items[guards->count++] = *variable;
    }
    return guards;
}

static const char *guard_of(struct runtimes *runtimes, const struct guards *guards, uint64_t frame,
                            uint64_t mutex)
{
    for (const struct variable *guard = guards->items; guard < guards->items + guards->count;
         guard++) {
        SCOPED(vector_deinit) struct address_vector locks = {0};
        runtimes_locks_held(runtimes, object_part(guard->object, guard->object.type, frame),
                            &locks);
        vector_each (lock, &locks)
            if (*lock == mutex)
                return guard->name;
    }
    return NULL;
}

void cite_suspended_holder(struct examination *examination, struct finding *finding, uint64_t mutex)
{
    const struct snapshot *snapshot = examination->snapshot;
    struct runtimes *runtimes = &examination->inspection->runtimes;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *coroutine = &snapshot->coroutines[i];
        if (coroutine->state != COROUTINE_SUSPENDED || coroutine_is_stackful(coroutine))
            continue;
        struct map_entry *entry =
            map_insert(&examination->guards_by_point, (uintptr_t)coroutine->point);
        if (!entry->pointer)
            entry->pointer = find_guards(runtimes, coroutine, examination->arena);
        const char *guard = guard_of(runtimes, entry->pointer, coroutine->address, mutex);
        if (guard) {
            cite_coroutine(examination, finding, coroutine,
                           arena_format(examination->arena,
                                        "suspended while its `%s` holds that mutex", guard));
            return;
        }
    }
}
