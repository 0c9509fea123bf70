// Rules that say how a library's coroutines point to those that await them: see docs/rules.md.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"

enum path_step_kind {
    PATH_MEMBER,
    PATH_LIST, // a member that links nodes: the node itself, and each that follows
    PATH_CAST, // the pointer before it points to this type
};

struct path_step {
    enum path_step_kind kind;
    const char *name;
};

struct path {
    const struct path_step *steps;
    size_t count;
    bool is_indirect; // it ends at a pointer to the handle
};

enum rule_kind {
    RULE_PROMISE, // the path starts from a promise of this type
    RULE_HANDLER, // from an object of this type among the arguments
};

struct rule {
    enum rule_kind kind;
    const char *type;      // a pattern, without template arguments
    struct path path;      // with no steps if nothing awaits such a coroutine
    struct path condition; // with no steps if there is none
    uint64_t value;
    bool is_negated;
    const char *file; // NULL if it is built in
    int line;
    bool has_matched; // a type
};

// Start from {0}. It owns all that the rules point to.
struct rules {
    VECTOR_OF(struct rule);
    struct arena arena;
};

void rules_deinit(struct rules *rules);

// These append. `file` is only for messages, and must outlive the rules.
MUST_CHECK struct error *rules_parse(struct rules *rules, const char *file, const char *bytes,
                                     size_t size);
MUST_CHECK struct error *rules_load(struct rules *rules, const char *file);
MUST_CHECK struct error *rules_load_built_in(struct rules *rules);
