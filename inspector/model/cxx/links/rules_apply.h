// Compiles the rules that apply to a type into paths.
#pragma once

#include "model/cxx/links/path.h"
#include "runtime/runtimes.h"

struct rule_site {
    struct runtimes *runtimes;
    struct debuginfo *debuginfo;
    uint64_t pc; // in the unit where the types that rules name are looked for
    struct arena *arena;
    struct path_vector *out;
};

// Whether any rule speaks for this promise. A user's rules put the built-in ones aside.
bool rules_apply_to_promise(const struct rule_site *site, struct object promise);

// Warns of each of the user's rules for promises that has matched none so far.
void rules_warn_of_unmatched(const struct rules *rules);

// Searches an object, and what it points to, for handlers. Its address is an offset from where
// the draft has led.
void rules_apply_to_handlers(const struct rule_site *site, const struct path_draft *draft,
                             struct object object);
