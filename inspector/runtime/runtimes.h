// What is known of the libraries that a program runs on: the user's rules, then the built-in ones.
// Every model and analysis asks here, and none names a library itself. For one thread at a time.
#pragma once

#include "base/map.h"
#include "runtime/clocks.h"
#include "runtime/descriptors.h"
#include "runtime/rules.h"
#include "value/value.h"

struct pending_pointers {
    VECTOR_OF(struct pending_pointer);
};

// All that goes when the target has run.
struct runtimes_pause {
    struct arena arena;
    bool has_pending, has_clocks;
    struct pending_pointers pending;
    struct clocks clocks;
    struct map queue_of_node; // of the wait queues that a library's code has read
    struct map noted;         // by address: what a library's code has found to be waited for there
};

struct runtimes {
    const struct value_context *values;
    // Appends the address of each word whose value is one of `sought`, which are sorted. It is a
    // scan of memory, and is given the values' context. Whoever has a target sets it.
    void (*find_holders)(void *context, const struct address_vector *sought,
                         struct address_vector *out);
    struct rules rules;
    uint64_t cast_pc;      // in the unit where a type that a path casts to is looked for
    const char *main_file; // NULL until it is needed

    // What was worked out once. It lies in the rules' arena.
    struct map types;         // by type and kind of rule: the rules that fit
    struct map handlers;      // by type: where its pointers lie
    struct map waitables;     // by type: where the objects that `awaiter` rules know lie
    struct map types_by_code; // by the address of a function or a vtable
    struct map owners;        // by piece of code: the name of its library
    struct map operations;    // by function
    struct map calls;         // by function: its `call` rule
    struct map recognised;    // the libraries that --verbose has named

    struct socket_table sockets;
    struct runtimes_pause pause;
};

// With no target, `values` is NULL. The values and the files' names, which end with NULL, must
// outlive it. Deinitialise it even if this fails.
MUST_CHECK struct error *runtimes_init(struct runtimes *runtimes,
                                       const struct value_context *values,
                                       const char *const *rule_files);
void runtimes_deinit(struct runtimes *runtimes);

// Call when the target has run.
void runtimes_forget(struct runtimes *runtimes);

// Call when a rule fits a type or a function of this name: --verbose then names its library.
void runtimes_note_match(struct runtimes *runtimes, struct rule *rule, const char *name);
