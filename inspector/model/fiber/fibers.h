// What the files of the fiber model share.
//
// A fiber is known by its base: the slot, at the top of its stack, that holds the return address
// of its first function. Each set of registers whose walk comes to a base is a candidate for where
// that fiber is now. Memory holds stale ones too, so the best supported is chosen.
#pragma once

#include "base/map.h"
#include "base/reason.h"
#include "model/model.h"
#include "model/stackful.h"

// What made the stack. The first two put a known address at the base, and describe the stack.
enum library_kind {
    LIBRARY_UCONTEXT,
    LIBRARY_FCONTEXT,
    LIBRARY_OTHER,
    LIBRARY_COUNT,
};

enum clue_kind {
    CLUE_UCONTEXT,       // a context that glibc has saved
    CLUE_FCONTEXT_BASE,  // Boost's
    CLUE_JMP_BUF,        // a mangled one
    CLUE_RETURN_ADDRESS, // of a call that may have saved its caller
    CLUE_KIND_COUNT,
};

enum candidate_state {
    CANDIDATE_RUNNING,
    CANDIDATE_SUSPENDED,
    CANDIDATE_UNSTARTED,
    CANDIDATE_FINISHED, // or idle in a pool
    CANDIDATE_UNLISTED, // its library says that it has ended, or uses it only for itself
};

enum saved_by {
    SAVED_BY_SWAPCONTEXT,
    SAVED_BY_SETJMP,
    SAVED_BY_SWITCH,
};

// How strongly the word that holds a saved stack pointer speaks for it, by where that word is.
enum support {
    SUPPORT_NONE,
    SUPPORT_STACK, // which keeps old copies too
    SUPPORT_HEAP,
    SUPPORT_OWN,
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

struct candidate {
    uint64_t base;        // 0 on a thread's own stack
    struct bounds bounds; // empty until they are found
    enum candidate_state state;
    enum library_kind library;
    struct shape *shape;
    struct registers registers;
    uint64_t sp;                 // the lowest in use on the stack that holds the base
    uint64_t record;             // the ucontext_t, or the stack pointer that a switch saved; or 0
    uint64_t holder;             // the word that holds that stack pointer, or the jmp_buf; or 0
    const struct thread *thread; // that has them, or NULL
    enum saved_by saved_by;
    enum support support;
    const struct reason *reason; // for its state; NULL if there is no more to say than `saved_by`
    bool is_in_call;             // its pc is a return address
    bool is_doubtful;            // its record is often stale, or its call may be of no switch
};

// For qsort: the better supported first.
static inline int compare_support(const struct candidate *a, const struct candidate *b)
{
    return compare_u64(a->is_doubtful, b->is_doubtful) ?: compare_u64(b->support, a->support);
}

struct verdict {
    enum candidate_state state;
    const struct reason *reason; // NULL if there is nothing to say
};

struct candidate_vector {
    VECTOR_OF(struct candidate);
};

// What a fiber's `struct coroutine` keeps in its memo.
enum {
    MEMO_SP,
    MEMO_TOP,
};

// All that goes when the target has run.
struct fiber_pause {
    struct ucontexts *ucontexts;
    bool has_unused_stacks, has_saved_stacks;
    struct range_vector thread_stacks, unused_stacks;
    struct candidate_vector saved_stacks;
    struct map reasons; // by a listed fiber's address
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
    struct map code_paths;      // by where they start
    struct map saving_calls;    // by return address
    struct map return_sites;    // likewise
    bool has_searched_code, has_switches;
    struct {
        VECTOR_OF(const struct saving *);
    } switches;

    // For the scan.
    struct coroutine_type clue_types[CLUE_KIND_COUNT];
    struct suspend_point clue_points[CLUE_KIND_COUNT];
    uint64_t pointer_guard;
    _Atomic uint64_t recent_code[2048]; // a word, shifted left, and whether it is a clue

    struct address_vector pcs; // of the walk in hand
    struct fiber_pause pause;
};

// What a library adds to the general rules of saved.h. Only `bounds` is required.
struct library {
    struct bounds (*bounds)(struct fibers *fibers, uint64_t base);
    // Appends the candidates that only it can find, with their bounds. This starts the scan.
    void (*find)(struct fibers *fibers, struct candidate_vector *out);
    // The base of the stack that is known to hold an address, or 0. This starts the scan.
    uint64_t (*base_above)(struct fibers *fibers, uint64_t address);
    // See stackful_ops.host.
    void (*switchers)(struct fibers *fibers, const struct candidate *running,
                      struct registers_vector *out);
};

extern const struct library ucontext_library, fcontext_library, *const libraries[LIBRARY_COUNT];

static inline struct fibers *fibers_of(struct model *model)
{
    return CONTAINER_OF(model, struct fibers, model);
}

static inline const struct code_host *fibers_code(const struct fibers *fibers)
{
    return debuginfo_code(fibers->model.context->debuginfo);
}

static inline struct target *fibers_target(const struct fibers *fibers)
{
    return fibers->model.context->target;
}
