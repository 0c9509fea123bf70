// A coroutine, whatever its model. Types and points belong to the model and last as long.
#pragma once

#include "base/address.h"
#include "base/vector.h"
#include "debuginfo/scope.h"
#include "runtime/wait.h"

struct model;

// One coroutine function. A model embeds this in its own record.
struct coroutine_type {
    struct model *model;
    const char *function;      // qualified, as its author named it; NULL if unknown
    uint64_t size;             // of a frame; 0 if unknown
    uint64_t pool;             // a global through which a destroyed frame is kept for reuse, or 0
    bool outlasts_destruction; // a frame that was destroyed looks as it did before
};

// One value of a type's state label. Frames in the same place share one point, so that points
// can be compared by address. A model embeds this in its own record.
struct suspend_point {
    const struct coroutine_type *type;
    const char *label;         // NULL if unknown
    struct source_place place; // filled in by the model's locate(), if it has one
    int other_line;            // where a second line remains possible, or 0
    bool is_line_inferred;
    // If not 0: points with the same likeness stand for the same frames. Below 2^56.
    uint64_t likeness;
};

static inline bool point_line_is_doubtful(const struct suspend_point *point)
{
    return point->place.line && (point->is_line_inferred || point->other_line);
}

enum coroutine_state {
    COROUTINE_UNSTARTED,
    COROUTINE_SUSPENDED,
    COROUTINE_RUNNING,
    COROUTINE_FINISHED,
};

enum coroutine_flag {
    COROUTINE_STATE_INFERRED = 1 << 0, // it may be dead
    COROUTINE_LINKS_INFERRED = 1 << 1,
    COROUTINE_EMBEDDED = 1 << 2,    // in another frame or on a stack, with no allocation of its own
    COROUTINE_UNCONFIRMED = 1 << 3, // decode() asks for confirm()
    COROUTINE_FUNCTION_INFERRED = 1 << 4, // a linker folded its code with another's
    COROUTINE_LINK_PRESUMED = 1 << 5, // the link is only inferred if its parent has another child
    COROUTINE_LINE_INFERRED = 1 << 6, // of one that runs
    COROUTINE_ONLY_HOLDS = 1 << 7,    // from decode(): it is listed only if it has no children
    COROUTINE_STARTS_TASK = 1 << 8,   // whatever awaits it belongs to another task
    COROUTINE_IS_POLLED = 1 << 9,     // it runs because its awaiter, which runs too, has called it
    COROUTINE_BLOCK_DISPUTED = 1 << 10, // an empty container may own its block now
    COROUTINE_DOUBTS =
        COROUTINE_STATE_INFERRED | COROUTINE_LINKS_INFERRED | COROUTINE_FUNCTION_INFERRED,
    COROUTINE_MODEL_FLAG = 1 << 11, // this bit and those above it are the model's own
};

// A plain value, kept small since there may be millions.
struct coroutine {
    uint64_t address; // its name, which may have a suffix: read memory at coroutine_start()
    const struct suspend_point *point; // for a running one, the last that it passed
    uint64_t memo[2]; // words that the model kept while decoding, to spare a second read
    uint32_t flags;
    enum coroutine_state state;
};

static inline uint64_t coroutine_start(const struct coroutine *coroutine)
{
    return address_in_memory(coroutine->address);
}

static inline bool coroutine_line_is_doubtful(const struct coroutine *coroutine)
{
    return coroutine->state == COROUTINE_RUNNING ? coroutine->flags & COROUTINE_LINE_INFERRED
                                                 : point_line_is_doubtful(coroutine->point);
}

struct coroutine_vector {
    VECTOR_OF(struct coroutine);
};

const char *coroutine_state_name(enum coroutine_state state);

// The point, with its label and place filled in. Use this before reading either.
const struct suspend_point *point_located(const struct suspend_point *point);

// Whether other tasks need the thread that a running one is on.
enum thread_use {
    THREAD_USE_UNKNOWN,
    THREAD_IS_SHARED,
    THREAD_IS_ITS_OWN,
};

// The task that a chain runs as. Strings are untrusted.
struct task_info {
    const char *name; // may be NULL
    struct source_place spawned_at;
    uint64_t parent; // the coroutine that spawned it, or else the outermost of that task; or 0
    const char *parent_name;
    enum thread_use thread_use;
    uint64_t id;            // the runtime's own number for it, or 0
    const char *failure;    // the error that is ending it, or a scope of its own; or NULL
    const char *last_error; // the last that was raised in it, even if that was handled; or NULL
};

struct layout_member {
    const char *name;
    const struct type *type; // may be NULL
    uint64_t offset, size;
};

// All that is known of a type without a frame.
struct coroutine_layout {
    struct source_place declared;
    const struct layout_member *members; // by offset
    size_t member_count;
    const struct suspend_point *const *points; // in the order of the source
    size_t point_count;
};
