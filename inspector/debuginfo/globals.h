// Which variables of a module live as long as the program or a thread, and what are their types?
#pragma once

#include "debuginfo/debuginfo.h"

struct global {
    const char *name; // qualified
    const struct type *type;
    uint64_t address;
    const struct thread *thread; // whose own it is, or NULL
};

struct global_vector {
    VECTOR_OF(struct global);
};

// Appends those in writable memory, a thread-local one once for each thread. It steps through the
// module's DWARF, up to about `byte_limit` of it. One that several units define may repeat.
void debuginfo_globals(struct debuginfo *debuginfo, struct module *module, uint64_t byte_limit,
                       struct global_vector *out);
