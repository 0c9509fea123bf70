// Which operations lie in the queues of the program's event loops, and whom will each resume?
#pragma once

#include "runtime/awaited.h"

enum pending_link {
    PENDING_RESUMES, // a rule gives the pointer, or it is a handle in the operation itself
    PENDING_HANDLE, // it is a handle at `place`, which counts only if that is in the handle's frame
    PENDING_POINTS, // any other pointer in its handler, which counts if it is into an awaiter
};

// One pointer that an operation holds.
struct pending_pointer {
    uint64_t pointer, place;
    enum pending_link link;
    const struct awaited *awaited;
};

// All of them, by pointer, until the target runs. The first call in a pause takes a scan of memory,
// if the program has such a loop at all.
const struct pending_pointers *runtimes_pending(struct runtimes *runtimes);

// Adds the operations that hold a pointer of one kind into a range.
void runtimes_pending_in(struct runtimes *runtimes, struct range range, enum pending_link link,
                         struct awaited_set *out);

// For a library's code: records the pointers in an operation's handler, which lies in memory.
// `awaited` must last until the target runs.
void pending_add(struct runtimes *runtimes, struct object handler, const struct awaited *awaited);
// The same for an operation whose code has no debug info. Its first words count as plain pointers.
void pending_add_untyped(struct runtimes *runtimes, uint64_t operation,
                         const struct awaited *awaited);
