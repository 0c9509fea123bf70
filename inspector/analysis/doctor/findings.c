#include "analysis/doctor/findings.h"

static const struct {
    const char *name, *scope, *limits;
} kinds[FINDING_KIND_COUNT] = {
    [FINDING_OVERFLOW] = {"overflow", "fibers that ran past the end of their stack",
                          "one that has since returned is found only while its frames remain"},
    [FINDING_DEADLOCK] = {"deadlock", "cycles of awaits, joins, corolib mutexes and pthread locks",
                          "events, channels, semaphores and other libraries' locks name no holder"},
    [FINDING_DANGLING] = {"dangling",
                          "arguments, closures and continuations that point to dead memory",
                          "memory that has been used again looks alive"},
    [FINDING_LOST] = {"lost", "suspended chains that nothing points to",
                      "a stale pointer, a pool or an unknown allocator can hide one"},
    [FINDING_BLOCKING] = {"blocking", "threads that sleep or wait for a lock inside a coroutine",
                          "only this instant is seen, and a spinning thread looks busy"},
};

const char *finding_kind_name(enum finding_kind kind)
{
    return kinds[kind].name;
}

const char *finding_kind_scope(enum finding_kind kind)
{
    return kinds[kind].scope;
}

const char *finding_kind_limits(enum finding_kind kind)
{
    return kinds[kind].limits;
}

void diagnosis_deinit(struct diagnosis *diagnosis)
{
    vector_each (finding, &diagnosis->findings) {
        vector_deinit(&(*finding)->coroutines);
        vector_deinit(&(*finding)->evidence);
    }
    vector_deinit(&diagnosis->findings);
    vector_deinit(&diagnosis->caveats);
    arena_deinit(&diagnosis->arena);
}

struct finding *diagnosis_add(struct diagnosis *diagnosis, enum finding_kind kind)
{
    struct finding *finding = ARENA_NEW(&diagnosis->arena, struct finding);
    finding->kind = kind;
    vector_push(&diagnosis->findings, finding);
    return finding;
}

void diagnosis_add_caveat(struct diagnosis *diagnosis, enum finding_kind kind, const char *format,
                          ...)
{
    SCOPED(text_deinit) struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&text, format, arguments);
    va_end(arguments);
    vector_push(&diagnosis->caveats,
                (struct caveat){kind, arena_string(&diagnosis->arena, text_string(&text))});
}
