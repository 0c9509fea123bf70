// Whose is a piece of code, the user's or a library's, and what part does it play?
#pragma once

#include "runtime/runtimes.h"

// Any member may be NULL. The strings must outlive the runtimes, which remember their addresses.
struct code_name {
    const char *function; // qualified
    const char *file;
    const struct module *module;
};

// The file is the one that declares the function, if the debug info tells.
struct code_name code_name_of(const struct source_frame *frame, const struct module *module);

// The name of the library that the code belongs to, which lasts as long as the runtimes; NULL if
// it is the user's own, or may be. Quick the second time.
const char *runtimes_library_of(struct runtimes *runtimes, struct code_name code);

// Whether a rule of a kind, such as RULE_SCHEDULER, names the code.
bool runtimes_code_is(struct runtimes *runtimes, enum rule_kind kind, struct code_name code);

// Whether a module holds an event loop that keeps a table of all that it gives to epoll.
bool runtimes_has_event_loop(struct runtimes *runtimes, struct module *module);
