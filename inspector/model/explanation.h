// The reasons that `coro explain` prints. The code that decides a thing takes one of these, which
// is NULL in any other verb, so that what is explained is the very decision that was made.
#pragma once

#include "base/arena.h"
#include "base/reason.h"
#include "base/vector.h"

enum topic {
    ABOUT_STATE,
    ABOUT_LINE,
    ABOUT_AWAITED_BY,
    ABOUT_WAITS_FOR,
    ABOUT_VARIABLE,
    TOPIC_COUNT,
};

struct explained {
    enum topic about;
    const char *text;            // in the explanation's arena; untrusted
    const struct reason *reason; // NULL for a plain remark
};

// Start from {.arena = ...}, and release it with vector_deinit().
struct explanation {
    VECTOR_OF(struct explained);
    struct arena *arena;
};

// Adds "CONCLUSION: REASON", or the conclusion alone if there is no reason. `out` may be NULL.
void explain(struct explanation *out, enum topic about, const struct reason *reason,
             const char *conclusion, ...) PRINTF_LIKE(4, 5);
