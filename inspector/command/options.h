// From a verb's words to a call.
#pragma once

#include "command/verb.h"

struct option_specs {
    VECTOR_OF(const struct option_spec *);
};

// All that a verb takes in one front end: its own options first.
void verb_options(const struct verb *verb, bool in_debugger, struct option_specs *out);

// Fills in a call whose verb and front end are set. The first word is the verb's name.
// The words must outlive the call.
MUST_CHECK struct error *call_parse(struct call *call, size_t count, char *const *words);
void call_deinit(struct call *call);

// Every value given for an option, and then NULL. The array lasts as long as the call.
const char *const *call_option_values(struct call *call, const char *name);

// To go in the options of a verb that prints variables.
// clang-format off
#define DEPTH_OPTION {"depth", 0, "N", "expand values by this many levels (4; in JSON, 12)"}
// clang-format on

// A whole number from 1 up, as an option gives it.
MUST_CHECK struct error *parse_id(const char *option, const char *text, int *out);
