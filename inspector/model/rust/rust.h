// What the files of the Rust model share. docs/internals/rust.md tells how they fit together.
//
// A frame's memo[0] is the coroutine that owns it, or 0 for the outermost of a task. Its memo[1] is
// the task's header, or 0 under block_on.
#pragma once

#include <stdatomic.h>

#include "base/map.h"
#include "base/names.h"
#include "debuginfo/function_index.h"
#include "model/models.h"

enum {
    RUST_HAS_JOINER = COROUTINE_MODEL_FLAG,      // its task's handle has been polled
    RUST_IS_BETWEEN = COROUTINE_MODEL_FLAG << 1, // it runs between two awaits: its state is stale
    RUST_IS_QUEUED = COROUTINE_MODEL_FLAG << 2,  // its task has been woken
    RUST_UNDER_BLOCK_ON = COROUTINE_MODEL_FLAG << 3,
    RUST_HAS_OWN_THREAD = COROUTINE_MODEL_FLAG << 4, // it runs where it keeps no task waiting
};

// The values of an async state's discriminant. Those from FIRST_AWAIT on are its awaits.
enum {
    UNRESUMED,
    RETURNED,
    PANICKED,
    FIRST_AWAIT,
};

// What a walk through a value looks for.
enum quarry {
    OWNED_FUTURES, // async states that it owns
    POLLED_THINGS, // async states and resources that it owns or borrows
    HELD_LOCKS,    // guards, and places in a lock's queue
    QUARRY_COUNT,
};

enum slot_kind {
    SLOT_LOCAL,
    SLOT_CAPTURE,        // an async block's, or an argument before the first poll
    SLOT_SPENT_ARGUMENT, // the first poll has moved it into a local
    SLOT_AWAITEE,
    SLOT_DROP_FLAG, // or any other bool that has no name
};

// One member of an async state at one of its points.
struct slot {
    enum slot_kind kind;
    const char *name; // NULL for a temporary
    const struct type *type;
    uint64_t offset, size;
    bool hides_another; // DWARF has lost a later variable of the same name
};

struct rust_point {
    struct suspend_point base;
    unsigned index;
    const struct variant *variant; // NULL in a type that is no async state
    bool is_located;

    // These are made on first use, perhaps during a scan.
    bool has_slots;
    const struct slot *slots; // in the order of the source
    size_t slot_count;
    _Atomic(const struct slot_plans *) plans[QUARRY_COUNT];
    _Atomic(const struct moves *) moves;
};

// An async function or block; or else a task whose future is neither, or is not described.
struct rust_type {
    struct coroutine_type base;
    const struct type *type; // may be NULL
    uint64_t state_offset;
    unsigned state_size; // 0 if it is no async state
    struct rust_point *points;
    size_t point_count;
};

enum {
    VTABLE_BUCKETS = 512
};

// All that goes when the target has run.
struct rust_pause {
    struct arena arena;
    struct map known;                 // coroutines that were found with no scan, by address
    struct map threads;               // what each is polling, by the address of the thread
    struct map running;               // the headers of tasks whose chains were taken from a stack
    struct map joiners;               // the coroutine that awaits a task, by the task's header
    struct map searched;              // tasks whose joins are in `joiners`
    struct map claims;                // on each lock, by its semaphore
    struct map frames;                // the claim on each native frame that runs a future
    struct map unpolled;              // coroutines
    struct map searched_for_unpolled; // tasks
    struct map unplaced_joins;        // see unplaced.h
    bool has_claims;
    uint64_t judged_task; // the last that confirm() was asked about
    bool is_rejected, is_in_doubt;
};

struct rust {
    struct model base;
    struct target *target;
    struct debuginfo *debuginfo;
    struct arena arena;
    struct function_index *functions;
    struct map types; // by a hash of the name, since each unit has a copy of the DWARF
    struct map plans[QUARRY_COUNT];
    _Atomic(const struct dynamic_plan *) dynamic_plans[VTABLE_BUCKETS];
    struct map fields;
    struct map needs_drop;
    struct map task_kinds; // by vtable
    struct map blocked_on; // task kinds that stand for futures of block_on, by a hash of the name
    bool has_task_kinds;
    atomic_bool has_met_unknown_type; // of a boxed future
    bool has_rust_frames;             // on some stack so far
    struct rust_pause pause;
};

// Futures that share an address differ in their types.
static inline uint64_t future_key(uint64_t start, const struct rust_type *type)
{
    return hash_mix(start, (uintptr_t)type);
}

static inline struct rust *rust_of(struct model *model)
{
    return CONTAINER_OF(model, struct rust, base);
}

static inline struct rust_type *rust_type_of(const struct coroutine *coroutine)
{
    return CONTAINER_OF(coroutine->point->type, struct rust_type, base);
}

static inline struct rust_point *rust_point_of(const struct coroutine *coroutine)
{
    return CONTAINER_OF(coroutine->point, struct rust_point, base);
}
