// What the files of the fiber model share.
//
// A fiber is known by its base: the slot, at the top of its stack, that holds the return address
// of its first function. Each set of registers whose walk comes to a base is a sighting of that
// fiber. Memory holds stale sightings too, so the likeliest one is chosen.
#pragma once

#include "base/map.h"
#include "model/model.h"
#include "model/stackful.h"

enum library_kind {
    LIBRARY_UCONTEXT,
    LIBRARY_FCONTEXT,
    LIBRARY_COUNT,
};

// In the order in which sightings of one fiber outrank each other.
enum sighting_state {
    SIGHTED_RUNNING,
    SIGHTED_FINISHED,
    SIGHTED_SUSPENDED,
    SIGHTED_UNSTARTED,
};

enum bounds_origin {
    BOUNDS_DECLARED, // by the program to its library
    BOUNDS_BLOCK,    // of the malloc block that it ends with
    BOUNDS_MAPPING,  // so the low end is a guess
};

// Where a fiber's stack lies.
struct bounds {
    struct range range;
    enum bounds_origin origin;
};

struct sighting {
    uint64_t base;        // 0 on a thread's own stack
    struct bounds bounds; // empty until they are found
    enum sighting_state state;
    enum library_kind library;
    struct shape *shape;
    struct registers registers;
    uint64_t sp;                 // the lowest in use on the stack that holds the base
    uint64_t record;             // where they are saved, or 0
    const struct thread *thread; // that has them, or NULL
    bool is_in_call;             // its pc is a return address
    bool is_doubtful;            // its record is in memory that is often stale
    bool is_inferred;
};

struct sighting_vector {
    VECTOR_OF(struct sighting);
};

// What a fiber's `struct coroutine` keeps in its memo.
enum {
    MEMO_SP,
    MEMO_TOP,
};

// All that goes when the target has run.
struct fiber_pause {
    struct ucontexts *ucontexts;
    bool has_unused_stacks;
    struct range_vector unused_stacks;
};

struct fibers {
    struct model model;
    struct walker *walker;
    struct arena arena;

    // Of the code, kept from pause to pause.
    struct map module_code;     // by the module's address
    struct map shapes;          // by a hash of their pcs
    struct map reaches;         // whether a call can reach a pc, by a hash of both
    struct map base_sites;      // by return address: 1 + its library_kind, or 0
    struct map routines_called; // by return address
    struct map types;           // by a hash of their function and size
    struct map points;          // by a hash of their shape, size and label
    struct coroutine_type clue_types[LIBRARY_COUNT];
    struct suspend_point clue_points[LIBRARY_COUNT];

    struct address_vector pcs; // of the walk in hand
    struct fiber_pause pause;
};

// One way of switching stacks.
struct library {
    const char *switch_name;
    // Appends the sightings in saved registers whose stacks are alive, with their bounds. This
    // starts the scan.
    void (*sight)(struct fibers *fibers, struct sighting_vector *out);
    struct bounds (*bounds)(struct fibers *fibers, uint64_t base);
    // The base of the stack that is known to hold an address, or 0. This starts the scan.
    uint64_t (*base_above)(struct fibers *fibers, uint64_t address);
    // See stackful_ops.host.
    void (*switchers)(struct fibers *fibers, const struct sighting *running,
                      struct registers_vector *out);
};

extern const struct library ucontext_library, fcontext_library;

static inline struct target *fibers_target(const struct fibers *fibers)
{
    return fibers->model.context->target;
}

// The addresses, rising, at which the scan found a library's clues.
void find_clues(struct fibers *fibers, enum library_kind library, struct address_vector *out);
