// What keeps a frame alive? A shortest path of pointers to it, from a global or a thread, put in
// the program's own names as far as types lead.
#pragma once

#include "snapshot/inspection.h"

enum holder_kind {
    HELD_BY_GLOBAL,
    HELD_BY_THREAD,
    HELD_BY_KERNEL,
    HELD_BY_MEMORY, // that is none of the others
    HELD_BY_BLOCK,  // of the heap, whose type is not known
    HELD_BY_FRAME,
};

// One holder, and the pointer by which the path leaves it. It may stand for many blocks, as those
// of a container are. Strings are untrusted.
struct reference_step {
    enum holder_kind kind;
    const char *expression; // `server.sessions["ann"]->task`; NULL if no name is known
    const char *function;   // on a thread's stack; may be NULL
    int thread;             // or 0
    const struct coroutine *frame;
    struct range block;
    uint64_t source; // where the pointer lies; 0 if it is in a register or the kernel
    uint64_t value;
};

// Start from {0}. It lasts no longer than the snapshot.
struct reference_path {
    VECTOR_OF(struct reference_step); // from the root inwards; none if no path was found
    bool is_estimate;                 // the process ran while it was searched
    struct arena arena;
};

void reference_path_deinit(struct reference_path *path);

// A live process may run on from here.
void find_reference_path(struct inspection *inspection, uint32_t frame, struct reference_path *out);
