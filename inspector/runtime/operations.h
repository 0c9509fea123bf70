// What a run of library frames is called when it is folded into one line, as in "asio: async_read".
#pragma once

#include "runtime/runtimes.h"

// What one library frame does. Its strings last as long as the runtimes.
struct library_operation {
    const char *library; // NULL for a frame of the user's
    const char *name;    // NULL if its function has none
    bool is_ruled;       // a rule gives the name
};

// The function's name must outlive the runtimes. Quick the second time.
struct library_operation runtimes_operation(struct runtimes *runtimes, const char *library,
                                            const char *function);

static inline uint64_t operation_hash(struct library_operation operation)
{
    return hash_mix(hash_string(operation.library), hash_string(operation.name) + 1);
}

// Library frames that follow each other. Start from {0}, and add them innermost first.
struct library_run {
    uint64_t count;
    struct library_operation outermost, outermost_ruled;
};

void library_run_add(struct library_run *run, struct library_operation frame);

// A run is named for the function that the user's code called, if `has_caller` says that it did.
struct library_operation library_run_operation(const struct library_run *run, bool has_caller);

// Appends "asio: async_read (3 frames)", or no count if it is 0.
void operation_format(struct library_operation operation, uint64_t count, struct text *out);
