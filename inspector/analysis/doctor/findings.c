#include "analysis/doctor/findings.h"

static const struct {
    const char *name, *scope, *limits;
} kinds[FINDING_KIND_COUNT] = {
    [FINDING_OVERFLOW] = {"overflow", "threads and fibers that ran past the end of their stack",
                          "a fiber that has since returned is found only while its frames remain"},
    [FINDING_BAD_RESUME] = {"bad-resume",
                            "destroyed or finished coroutines that were resumed, or are queued",
                            "a handle looks sound once a new frame has taken the old one's place"},
    [FINDING_RACE] = {"race", "frames that run on two threads, or are gone while still in use",
                      "only this instant is seen"},
    [FINDING_EXCEPTION] = {"exception", "exceptions that left a coroutine and ended the program",
                           "the frames that one came through last only until memory is reused"},
    [FINDING_DEADLOCK] = {"deadlock", "cycles of awaits, joins and locks",
                          "events, channels and locks taken without a guard name no holder"},
    [FINDING_DANGLING] = {"dangling", "pointers to dead memory that a coroutine will use",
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

static void findings_deinit(struct finding_vector *findings)
{
    vector_each (finding, findings) {
        vector_deinit(&(*finding)->coroutines);
        vector_deinit(&(*finding)->evidence);
    }
    vector_deinit(findings);
}

void diagnosis_deinit(struct diagnosis *diagnosis)
{
    findings_deinit(&diagnosis->findings);
    findings_deinit(&diagnosis->suspects);
    vector_deinit(&diagnosis->caveats);
    arena_deinit(&diagnosis->arena);
}

struct finding *diagnosis_add(struct diagnosis *diagnosis, enum finding_kind kind,
                              const char *to_settle)
{
    struct finding *finding = ARENA_NEW(&diagnosis->arena, struct finding);
    *finding = (struct finding){.kind = kind, .to_settle = to_settle};
    struct finding_vector *list = to_settle ? &diagnosis->suspects : &diagnosis->findings;
    vector_push(list, finding);
    return finding;
}

void diagnosis_add_caveat(struct diagnosis *diagnosis, enum finding_kind kind, const char *format,
                          ...)
{
    SCOPED(text_deinit) struct text text = {0};
    text_format_rest(&text, format);
    vector_push(&diagnosis->caveats,
                (struct caveat){kind, arena_string(&diagnosis->arena, text_string(&text))});
}
