// C++20 coroutines as GCC and Clang compile them. A frame starts with its resume function, which
// is 0 at the final suspend, and its destroy function; an index tells the suspend point.
// This is what the model knows of each type, as plain data that lasts as long as the model.
#pragma once

#include "base/map.h"
#include "model/model.h"

enum {
    CXX_RESUME_WORD = 0,
    CXX_DESTROY_WORD = WORD_SIZE,
    CXX_HEADER_SIZE = 2 * WORD_SIZE,
};

enum cxx_compiler {
    CXX_GCC,
    CXX_CLANG,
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

struct cxx_variable {
    const char *name;
    enum variable_role role;
    struct cxx_slot slot; // an offset of 0: it is in scope, but not kept in the frame
    bool is_inferred;
};

struct cxx_point {
    struct suspend_point base;
    enum cxx_point_kind kind;
    struct cxx_slot awaiter;

    // Filled in by cxx_read_variables().
    const struct cxx_variable *variables;
    size_t variable_count;
    const uint64_t *needed; // a bit for each word of the frame that is used after resuming here
};

// One coroutine function. All but the first block is filled in by cxx_prepare().
struct cxx_type {
    struct coroutine_type base;
    enum cxx_compiler compiler;
    struct module *module;
    struct symbol resume;
    uint64_t destroy;
    uint64_t cleanup;       // Clang's destroy function for an elided frame, or 0
    size_t stem_length;     // of the part of the symbol's name that its siblings share
    struct cxx_type *twin;  // the next whose destroy function was folded into the same code
    struct cxx_type *blend; // stands for this type and its twins, where frames cannot tell

    bool is_prepared;
    const struct scope *function;  // the resume function; NULL without DWARF
    const struct type *frame_type; // NULL where Clang left none
    struct source_place declared;
    struct cxx_slot promise;
    uint64_t index_offset; // 0 if there is no index
    unsigned index_size;
    uint64_t self_offset; // of GCC's handle to the frame itself, or 0
    // By index (for GCC, half the index less one). The final point is the last.
    struct cxx_point *points;
    size_t point_count;
    struct cxx_point unknown_point;
    bool has_unseen_stores;  // so an index beyond the points may be a true one
    bool may_never_suspend;  // the frame can be running before any index is stored
    bool frees_itself;       // its final suspend is passed, so no frame rests there
    bool may_outlast_delete; // its own operator delete may leave a frame as if alive
    bool has_variables;

    struct cxx_links *links; // the ways to its awaiters; see links.h
};

struct cxx_type_vector {
    VECTOR_OF(struct cxx_type *);
};

struct cxx_model {
    struct model base;
    struct arena arena;
    struct map modules; // those whose symbols were read
    struct cxx_type_vector types;
    struct map by_resume, by_destroy; // the first type with that function; cleanups too
    struct map sources;               // by the hash of a file's name

    struct cxx_linker *linker; // see links.h
};

static inline struct cxx_model *cxx_model_of(struct model *model)
{
    return CONTAINER_OF(model, struct cxx_model, base);
}

static inline struct cxx_type *cxx_type_of(const struct coroutine_type *type)
{
    return CONTAINER_OF(type, struct cxx_type, base);
}

static inline struct cxx_point *cxx_point_of(const struct coroutine *coroutine)
{
    return CONTAINER_OF(coroutine->point, struct cxx_point, base);
}

// Reads a type's layout, suspend points and awaiters. Does nothing the second time.
void cxx_prepare(struct cxx_type *type);

// Reads which variables are alive at each point of a prepared type. Costs about as much again.
void cxx_read_variables(struct cxx_type *type);
