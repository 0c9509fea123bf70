// Where is a function described, given only its name? DWARF cannot say, so units are stepped
// through until it turns up. Only Rust's async bodies and drop_in_place<T> are indexed.
#pragma once

#include "debuginfo/debuginfo.h"

// It must not outlive the debuginfo of the types that it is asked about.
struct function_index *function_index_create(void);
void function_index_destroy(struct function_index *index);

// The body of the async function or block whose state has this type, with or without code; or NULL.
const struct scope *function_index_body(struct function_index *index, const struct type *state);

// Visits each description of an async body in a module, and so some bodies many times.
void function_index_visit_bodies(struct function_index *index, struct debuginfo *debuginfo,
                                 struct module *module,
                                 void (*visit)(void *context, const struct scope *body),
                                 void *context);

// A copy of drop_in_place<T> that has code: a function or, for an async state, one that is inlined
// in a function that only drops, and so was compiled for every state. NULL if there is none.
const struct scope *function_index_drop(struct function_index *index, const struct type *type);

// Whether the units that were indexed so far, and the type's own, describe drop_in_place<T>.
bool function_index_knows_drop(struct function_index *index, const struct type *type);
