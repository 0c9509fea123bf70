// C++20 coroutines as GCC and Clang compile them. A frame starts with its resume function, which
// is 0 at the final suspend, and its destroy function; an index tells the suspend point.
// This is what the model knows of each type, as plain data that lasts as long as the model.
#pragma once

#include "base/map.h"
#include "model/cxx/compiler.h"
#include "model/model.h"

enum {
    CXX_RESUME_WORD = 0,
    CXX_DESTROY_WORD = WORD_SIZE,
    CXX_HEADER_SIZE = 2 * WORD_SIZE,
    CXX_SIZE_LIMIT = 1 << 30,
    CXX_POINT_LIMIT = 1 << 13, // an ordinal must fit in the flags
    CXX_BEING_DESTROYED = CXX_POINT_LIMIT * COROUTINE_MODEL_FLAG, // a flag: so nothing awaits it
};

enum cxx_point_kind {
    CXX_POINT_UNKNOWN, // stands for any index that the code was not seen to store
    CXX_POINT_INITIAL,
    CXX_POINT_AWAIT,
    CXX_POINT_YIELD,
    CXX_POINT_FINAL,
};

// An object in the frame. Either part may be known without the other.
struct cxx_slot {
    const struct type *type; // NULL if unknown
    uint64_t offset;         // 0 if unknown
};

// An address: a pointer that the frame holds, if any, plus a constant. All 0 if unknown.
struct cxx_pointer {
    uint64_t offset;
    int64_t addend;
};

// Up to a word of a variable that does not lie whole in the frame.
struct cxx_piece {
    enum {
        PIECE_IN_SLOT,     // what the frame has at `slot`, extended to its size, plus the addend
        PIECE_IS_ADDRESS,  // the frame's address plus the addend
        PIECE_IS_CONSTANT, // the addend
    } kind;
    uint32_t offset; // in the variable
    uint8_t size, slot_size;
    bool is_signed;
    uint64_t slot;
    int64_t addend;
};

struct cxx_variable {
    const char *name;
    enum variable_role role;
    struct cxx_slot slot; // with an offset if it lies whole in the frame
    struct source_place declared;
    const struct cxx_piece *pieces; // or else those that are known
    size_t piece_count;
    const struct reason *reason; // why it is taken from there, or why it is not to be had
    bool is_spent;               // the code does not read it again after resuming here
};

static inline bool cxx_variable_is_known(const struct cxx_variable *variable)
{
    return variable->slot.offset || variable->piece_count > 0 || type_is_empty(variable->slot.type);
}

struct cxx_point {
    struct suspend_point base;
    enum cxx_point_kind kind;
    const struct reason *line_reason; // NULL if it has no line
    size_t copy_distance;             // in ordinals, back to the first point of the same co_await
    struct cxx_slot awaiter;
    struct cxx_pointer outside_awaiter; // if the awaiter is an object elsewhere
    uint64_t mentioned_global; // one of the awaiter's size that its inlined code uses, or 0
    uint64_t resume_address;   // where resuming from it lands; 0 if unknown
    const struct scope *scope; // a block around it; NULL if unknown
    int statement_line;        // variables declared from here on may be waiting for its result
    bool has_statement;        // that line is known, not just a guess

    // Filled in by cxx_read_variables().
    const struct cxx_variable *variables;
    size_t variable_count;
};

// A function that each frame names to free it, as frames with allocators do.
struct cxx_deleter {
    int64_t loads[3]; // last first: the offsets of the words that lead from the frame to it
    unsigned load_count;
    unsigned frame_register;
};

// What destroying a frame does with its memory.
struct cxx_release {
    uint64_t prefix;  // how far below the frame the block starts that it frees
    bool marks_index; // GCC makes the index odd
    bool marks;       // it overwrites the header
    bool frees;       // it calls free()
    bool keeps;       // it stores the frame's address, or hands it to code that is unknown
    bool is_doubtful; // it frees only at times, or by a call that has never been made
    bool is_exact;    // the block was asked for with just the size of the frame
    bool is_custom;   // the promise has its own operator delete
    struct cxx_deleter deleter; // has no loads unless it is the one thing that may keep the frame
};

// One coroutine function. Its callers call the "ramp", which makes the frame. A point's "ordinal"
// is its place in the order of the indexes, from 0.
struct cxx_type {
    struct coroutine_type base;
    struct module *module;
    struct symbol resume;
    struct symbol destroy; // its address is 0 if every frame is elided
    uint64_t cleanup;      // Clang's destroy function for an elided frame, or 0
    const char *ramp_name; // a symbol, which may not exist
    const struct cxx_compiler *compiler;
    bool is_prepared, has_variables;
    const struct reason *recognised; // if it has no symbols, what shows it to be a coroutine

    // Filled in by cxx_prepare().
    const struct scope *function;  // the resume function; NULL without DWARF
    const struct type *frame_type; // NULL where Clang left none
    const char *hidden_twin;       // a function that only DWARF shows to have been folded into it
    struct source_place declared;
    int last_line, last_column; // of the closing brace; 0 with Clang
    struct cxx_slot promise;
    uint64_t self_offset, refcount_offset; // of members that some versions of GCC have, or 0
    uint64_t index_offset;                 // 0 if there is no index
    unsigned index_size;
    bool has_final_index;   // the final point stores an index, which follows those of the others
    bool has_unseen_stores; // so an index beyond the points may be a true one
    bool is_start_inferred; // whether the first point is the initial one
    bool is_size_certain;
    bool frees_itself;        // its final suspend is passed, so no frame rests there
    bool owns_debug_info;     // it is not that of a function that this one was folded into
    struct cxx_point *points; // by ordinal, without the final one
    size_t point_count;
    struct cxx_point final_point, unknown_point;
    struct cxx_release release;
    const struct link_plan *plan;

    // Filled in by cxx_read_variables(): all of them, with an offset where that never changes.
    const struct cxx_variable *variables;
    size_t variable_count;

    struct cxx_elision *elisions; // see elision.h
};

struct cxx_type_vector {
    VECTOR_OF(struct cxx_type *);
};

struct cxx_model {
    struct model base;
    struct arena arena;
    struct map modules; // those whose symbols were read, with their number of types
    struct cxx_type_vector types;
    // To a cxx_type_vector, since a linker may fold identical functions into one.
    struct map by_destroy;          // the address of a destroy or cleanup function
    struct map by_ramp;             // the hash of the ramp's name
    struct address_vector prefixes; // each release.prefix of the prepared types that free
    struct links *links;
    struct waits *waits;
    struct map maybe_running; // at this pause; see stacks.h
    bool has_read_stacks;
    struct map native_places;     // by pc: how to find the frame of a coroutine that runs there
    struct map corrections;       // by pc: see awaiting_line.h
    struct map deleters;          // by address and register: see release.h
    struct map refused_headers;   // by their two words, which are no coroutine's functions
    struct cxx_type unrecognised; // of what may be a stripped module's frame, until it is confirmed
    struct map ramp_hosts;        // by resume function: a place in the code that stores it
};

static inline struct cxx_model *cxx_model_of(struct model *model)
{
    return CONTAINER_OF(model, struct cxx_model, base);
}

static inline struct cxx_type *cxx_type_of(const struct coroutine_type *type)
{
    return CONTAINER_OF(type, struct cxx_type, base);
}

// Clang may make several copies of one suspend point. Their frames all have the first copy as their
// point, so that they count as being in one place, and a flag that leads on to their own.
static inline struct cxx_point *cxx_point_of(const struct coroutine *coroutine)
{
    return CONTAINER_OF(coroutine->point, struct cxx_point, base) +
           (coroutine->flags / COROUTINE_MODEL_FLAG & (CXX_POINT_LIMIT - 1));
}

static inline const struct model_context *cxx_context(const struct cxx_type *type)
{
    return type->base.model->context;
}

static inline struct arena *cxx_arena(const struct cxx_type *type)
{
    return &cxx_model_of(type->base.model)->arena;
}

static inline uint64_t cxx_index_of_ordinal(const struct cxx_type *type, size_t ordinal)
{
    return type->compiler->first_index + ordinal * type->compiler->index_step;
}

// SIZE_MAX if the index is of no suspend point.
static inline size_t cxx_ordinal_of_index(const struct cxx_type *type, uint64_t index)
{
    // The step is 1 or 2, and a division would slow the scan.
    unsigned shift = type->compiler->index_step - 1;
    uint64_t distance = index - type->compiler->first_index;
    return index >= type->compiler->first_index && !(distance & shift) ? distance >> shift
                                                                       : SIZE_MAX;
}

// Reads a type's layout, suspend points and awaiters. Does nothing the second time.
void cxx_prepare(struct cxx_type *type);

// Reads which variables are alive at each point of a prepared type. Costs about as much again.
void cxx_read_variables(struct cxx_type *type);
