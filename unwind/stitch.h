// Puts native frames and await chains into one logical order: after a running coroutine come
// those that await it, and then the native frames that resumed it. Each coroutine appears once.
#pragma once

#include "base/vector.h"

// How a frame stands to the one before it.
enum trace_link {
    TRACE_CALLED_BY,
    TRACE_AWAITED_BY,
    TRACE_RESUMED_BY,
    TRACE_INTERRUPTED, // the frame before it is a signal handler
    TRACE_SWITCHED_BY, // the frame before it is the first on another stack
};

// Any kind of coroutine. The walker only hands the handle back.
struct stitch_coroutine {
    uint64_t address; // 0 if it is not known
    void *handle;     // NULL where there is no coroutine
};

struct stitch_frame {
    void *native; // the caller's own; NULL for a suspended coroutine
    struct stitch_coroutine coroutine;
    enum trace_link link;
    bool is_hidden; // a native frame that is not to be shown
    bool is_polled; // its coroutine is awaited by the next one on the stack, which has called it
};

struct stitch_vector {
    VECTOR_OF(struct stitch_frame);
};

struct await_graph {
    // The coroutine that will resume when this one ends, or none.
    struct stitch_coroutine (*awaiter)(void *context, struct stitch_coroutine coroutine);
    // Called when a chain comes back to a coroutine that is already in it.
    void (*cycle)(void *context, struct stitch_coroutine coroutine);
    void *context;
};

// Appends the logical order of some frames, innermost first. A suspended coroutine with no native
// frame may be given too, and is followed by its chain.
void stitch(const struct stitch_frame *frames, size_t count, const struct await_graph *graph,
            struct stitch_vector *out);
