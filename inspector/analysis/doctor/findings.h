// What `doctor` concludes: findings and suspects with their evidence, and what each check could not
// see.
#pragma once

#include "snapshot/inspection.h"

// The most serious first.
enum finding_kind {
    FINDING_OVERFLOW,
    FINDING_BAD_RESUME,
    FINDING_RACE,
    FINDING_EXCEPTION,
    FINDING_DEADLOCK,
    FINDING_DANGLING,
    FINDING_LOST,
    FINDING_BLOCKING,
    FINDING_KIND_COUNT,
};

// One step of a finding's story. Strings are untrusted.
struct evidence {
    const struct coroutine *coroutine; // or NULL
    uint64_t destroyed;                // or the address of a frame that is gone, or 0
    int thread;                        // or 0
    const char *function;              // may be NULL
    struct source_place place;
    const char *remark;    // may be NULL
    bool is_line_inferred; // of a frame that is gone
};

struct finding {
    enum finding_kind kind;
    const char *message;
    // NULL if the evidence proves it. Else it is a suspect, and this says what would settle it.
    const char *to_settle;
    uint64_t count; // how many cases of the same shape it stands for; the evidence is of the first
    struct address_vector coroutines; // of all those cases
    struct {
        VECTOR_OF(struct evidence);
    } evidence;
};

struct finding_vector {
    VECTOR_OF(struct finding *);
};

// What a check passed over in this target.
struct caveat {
    enum finding_kind kind;
    const char *text;
};

// Start from {0}. It lasts no longer than the pause that it was made in.
struct diagnosis {
    struct finding_vector findings, suspects;
    struct {
        VECTOR_OF(struct caveat);
    } caveats;
    bool was_skipped[FINDING_KIND_COUNT]; // a caveat says why
    const char *blind_spot;               // why some coroutines could not be looked for, or NULL
    uint32_t coroutine_count;
    size_t thread_count;
    struct arena arena;
};

void diagnosis_deinit(struct diagnosis *diagnosis);

const char *finding_kind_name(enum finding_kind kind);
// What the check looks for, and what it can never see.
const char *finding_kind_scope(enum finding_kind kind);
const char *finding_kind_limits(enum finding_kind kind);

// With `to_settle`, which must last as long as the diagnosis, it adds a suspect.
struct finding *diagnosis_add(struct diagnosis *diagnosis, enum finding_kind kind,
                              const char *to_settle);
void diagnosis_add_caveat(struct diagnosis *diagnosis, enum finding_kind kind, const char *format,
                          ...) PRINTF_LIKE(3, 4);
