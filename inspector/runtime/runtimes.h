// What is known of the libraries that a program runs on: the user's rules, then the built-in ones.
// Every model and analysis asks here, and none names a library itself. For one thread at a time.
#pragma once

#include "base/map.h"
#include "runtime/rules.h"
#include "value/value.h"

struct runtimes {
    const struct value_context *values;
    struct rules rules;
    struct map types;      // by type and kind of rule: the rules that fit
    struct map owners;     // by piece of code: the name of its library
    struct map operations; // by function
    struct map recognised; // the libraries that --verbose has named
    const char *main_file; // NULL until it is needed
};

// With no target, `values` is NULL. The values and the files' names, which end with NULL, must
// outlive it. Deinitialise it even if this fails.
MUST_CHECK struct error *runtimes_init(struct runtimes *runtimes,
                                       const struct value_context *values,
                                       const char *const *rule_files);
void runtimes_deinit(struct runtimes *runtimes);

// Call when a rule fits a type or a function of this name: --verbose then names its library.
void runtimes_note_match(struct runtimes *runtimes, struct rule *rule, const char *name);
