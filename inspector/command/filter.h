// Choosing coroutines by function, state, label and file, as `list` does.
#pragma once

#include "base/map.h"
#include "command/verb.h"

// To go in a verb's options.
// clang-format off
#define FUNCTION_OPTION {"function", 0, "TEXT", "only functions whose name holds TEXT (or a glob)"}
#define FILTER_OPTIONS                                                                             \
    FUNCTION_OPTION,                                                                               \
    {"state", 0, "STATE,...", "only unstarted, suspended, running or finished ones"},              \
    {"label", 0, "LABEL", "only those at this state label (or a glob)"},                           \
    {"file", 0, "FILE[:LINE]", "only those in a file whose path holds FILE (or a glob)"}
// clang-format on

struct filter {
    struct inspection *inspection;
    const char *function, *label, *file; // borrowed from the call
    int line;
    unsigned states;     // one bit for each that passes
    struct map verdicts; // by suspend point
};

// Deinitialise it even if this fails.
MUST_CHECK struct error *filter_init(struct filter *filter, struct call *call);
void filter_deinit(struct filter *filter);
bool filter_passes(struct filter *filter, const struct coroutine *coroutine);
bool filter_passes_function(const struct filter *filter, const char *function);
