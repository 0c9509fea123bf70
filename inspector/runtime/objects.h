// What the rules say of an object in the target: who holds a lock, which locks a guard holds, and
// whom a handler resumes.
#pragma once

#include "runtime/runtimes.h"

// Whether any rule of a kind fits a type, or one of its bases. Quick the second time.
bool runtimes_knows_type(struct runtimes *runtimes, enum rule_kind kind, const struct type *type);

// The first rule of a kind that fits the object, and whose condition holds; or NULL. `subject`
// becomes the object that its paths start from, which may be a base.
const struct rule *runtimes_rule_for(struct runtimes *runtimes, enum rule_kind kind,
                                     struct object object, struct object *subject);

// Where a path leads. The result has no type if a member is missing. Of a list or a container,
// it takes the first.
struct object path_follow(struct runtimes *runtimes, struct object start, struct path path);

// The number or pointer that an object is, or only wraps, as a handle or an atomic does.
bool read_wrapped_word(struct target *target, struct object object, uint64_t *out);

// The word by which a lock names its holder: a frame's address, or a pointer to a promise, an
// awaiter or a fiber's record; 0 if it is free. False if no rule tells.
bool runtimes_lock_holder(struct runtimes *runtimes, struct object lock, uint64_t *out);

// Likewise, the word by which a handler names the coroutine that it resumes.
bool runtimes_handler_resumes(struct runtimes *runtimes, struct object handler, uint64_t *out);

// Appends the address of each lock that an object holds, if it is a guard.
void runtimes_locks_held(struct runtimes *runtimes, struct object guard,
                         struct address_vector *out);
