// Which coroutines, and which chains, does a verb count? Those that --where chooses, and none that
// is probably dead.
#pragma once

#include "analysis/frame_query.h"
#include "command/verb.h"
#include "report/json.h"
#include "report/probably_dead_report.h"

// To go in a verb's options.
// clang-format off
#define WHERE_OPTION(what)                                                                         \
    {"where", 0, "EXPR", "only " what ", as in 'request.id == 4711 && user->name ~ \"ann\"'"}
// clang-format on

struct where {
    struct frame_query *query; // NULL without the option, and then everything passes
    const struct snapshot *snapshot;
    uint8_t *old_marks;
    uint32_t probably_dead;
};

// Deinitialise it even if this fails.
MUST_CHECK struct error *where_init(struct where *where, struct call *call);
void where_deinit(struct where *where);

// Tries every coroutine, and marks the snapshot until where_deinit(): SNAPSHOT_UNMATCHED on those
// that fail, and SNAPSHOT_LEFT_OUT on those that are in no chain with one that passes. Those that
// are probably dead get both.
void where_mark(struct where *where, struct inspection *inspection);

// After where_mark(): whether the thread runs a chain that was chosen, or has a frame that passes.
bool where_keeps_thread(const struct where *where, const struct trace *trace);

// After the last frame: points at a mistake, or warns of the frames that could not be judged.
MUST_CHECK struct error *where_review(const struct where *where, const struct call *call);

// In text, says so and returns true if nothing passed.
bool where_print_if_none(const struct where *where, struct output *output);

// Adds "where" to an open object, if the option was given, and "probably_dead" if any is.
void json_put_where(struct json *json, const struct where *where);
