// A pthread mutex names the thread that took it, but not the coroutine that then suspended.
#include "analysis/doctor/checks.h"

enum {
    GUARD_LIMIT = 4
};

struct guards {
    size_t count;
    struct {
        const char *name;
        uint64_t offset; // in the frame, of the pointer to the mutex
        bool has_flag;   // a bool follows, which says whether it is held
    } items[GUARD_LIMIT];
};

static struct guards *find_guards(const struct coroutine *coroutine, struct arena *arena)
{
    struct guards *guards = ARENA_NEW(arena, struct guards);
    SCOPED(vector_deinit) struct variable_vector variables = {0};
    coroutine_variables(coroutine, NULL, arena, &variables);
    vector_each (variable, &variables) {
        const struct object *object = &variable->object;
        const char *type = object->type ? type_unalias(object->type)->name : NULL;
        if (!type || variable->is_inferred || object->location.kind != LOCATION_MEMORY)
            continue;
        bool has_flag = starts_with(type, "unique_lock<");
        if ((has_flag || starts_with(type, "lock_guard<") || starts_with(type, "scoped_lock<")) &&
            guards->count < GUARD_LIMIT) {
            guards->items[guards->count].name = variable->name;
            guards->items[guards->count].offset = object->location.address - coroutine->address;
            guards->items[guards->count++].has_flag = has_flag;
        }
    }
    return guards;
}

static const char *guard_of(struct target *target, const struct guards *guards, uint64_t frame,
                            uint64_t mutex)
{
    for (size_t i = 0; i < guards->count; i++) {
        uint64_t address = frame + guards->items[i].offset, pointer;
        uint8_t is_held = 1;
        if (guards->items[i].has_flag)
            target_read(target, address + WORD_SIZE, &is_held, sizeof(is_held));
        if (is_held && target_read_word(target, address, &pointer) && pointer == mutex)
            return guards->items[i].name;
    }
    return NULL;
}

void cite_suspended_holder(struct examination *examination, struct finding *finding, uint64_t mutex)
{
    const struct snapshot *snapshot = examination->snapshot;
    for (uint32_t i = 0; i < snapshot->count; i++) {
        const struct coroutine *coroutine = &snapshot->coroutines[i];
        if (coroutine->state != COROUTINE_SUSPENDED || coroutine_is_stackful(coroutine))
            continue;
        struct map_entry *entry =
            map_insert(&examination->guards_by_point, (uintptr_t)coroutine->point);
        if (!entry->pointer)
            entry->pointer = find_guards(coroutine, examination->arena);
        const char *guard =
            guard_of(examination->inspection->target, entry->pointer, coroutine->address, mutex);
        if (guard) {
            cite_coroutine(examination, finding, coroutine,
                           arena_format(examination->arena,
                                        "suspended while its `%s` holds that mutex", guard));
            return;
        }
    }
}
