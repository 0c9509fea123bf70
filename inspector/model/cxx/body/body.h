// A coroutine's code, for as long as it takes to learn the plain data of cxx.h from it.
#pragma once

#include "code/flow.h"
#include "debuginfo/source.h"
#include "model/cxx/cxx.h"

enum {
    SCOPE_DEPTH_LIMIT = 64
};

// The call that an instruction belongs to.
enum call_kind {
    CALL_OTHER,
    CALL_YIELD, // yield_value
    CALL_READY,
    CALL_SUSPEND,
    CALL_RESUME,
};

enum call_kind call_kind_of(const char *function_name); // accepts NULL

enum call_kind call_kind_in(const struct scope *scope);
enum call_kind call_kind_at(const struct flow *flow, uint32_t step);

// Newer Clangs call await_suspend from a wrapper, which has no symbol.
bool is_suspend_wrapper(const struct scope *scope);
// NULL if the step calls something else.
const struct scope *called_wrapper(const struct flow *flow, uint32_t step);

// What DWARF says of one step, from the coroutine's own point of view.
struct annotation {
    struct source_place place;     // for inlined code, its call; none outside the coroutine
    struct source_place statement; // the last statement that starts here, if any
    const struct scope *block;
    const struct scope *inlined; // the call that the coroutine itself makes, or NULL
    enum call_kind call;
    bool stores_index;
    uint32_t resumes; // one more than the ordinal of a point whose resumption starts here, or 0
};

// One of the functions that hold the body.
struct part {
    struct flow flow;
    struct annotation *annotations; // for each step
    const struct scope *scope;      // the coroutine's own, perhaps inlined; NULL if unknown
    bool marks_statements;
};

// One path on which the code suspends at a point.
struct site {
    struct part *part;
    uint32_t store;     // the step that stores the index
    uint32_t last_step; // the last that is not shared with other points' paths to that store
    size_t ordinal;
    bool owns_store; // no other point's index is stored there
};

struct body {
    struct cxx_type *type;
    struct part resume;
    struct part ramp; // only Clang's is read: it holds the code up to the first suspension
    struct {
        VECTOR_OF(struct site);
    } sites;              // by ordinal
    size_t *first_site;   // for each ordinal and one more, where its sites start
    size_t point_count;   // without the final point
    size_t final_ordinal; // if Clang stores an index for the final point; else 0
    uint32_t *entries;    // for each ordinal, the step of `resume` that it lands on, or NO_STEP
    struct arena arena;
};

// Fills in the type's index, if that is not known yet, and what it says of the index.
void body_read(struct body *body, struct cxx_type *type);
void body_deinit(struct body *body);

#define body_each_site(site, body, ordinal)                                                        \
    for (const struct site *(site) = (body)->sites.items + (body)->first_site[ordinal];            \
         (site) < (body)->sites.items + (body)->first_site[(ordinal) + 1]; (site)++)

// Fills in a part's notes from DWARF and symbols, and where the type's source starts and ends if
// that is not known.
void part_annotate(struct part *part, struct cxx_type *type, struct arena *arena);

// The position of the function's name, where Clang puts the code that it adds.
struct source_place body_name_place(const struct body *body);

// The source, if it is to be found and fits the binary; else NULL.
const struct source *body_source(const struct body *body);

// Appends the keywords of that source. False if there is none.
bool body_keywords(const struct body *body, struct keyword_vector *out);

enum walk_direction {
    WALK_FORWARDS,
    WALK_BACKWARDS,
};

// Visits the steps from one, itself included, along every path until `visit` returns false.
// It keeps out of the dispatch, and gives up after a while.
void part_walk(struct part *part, uint32_t from, enum walk_direction direction,
               bool (*visit)(void *context, struct part *part, uint32_t step), void *context);

// Returns what a formula starts from. Where it loads the frame's address from the stack, that is
// the start, and the formula loses the load.
struct term formula_resolve(struct formula *formula, const struct flow *flow,
                            const struct machine *machine);

// Where DWARF puts a pointer just before a step.
struct whereabouts {
    uint64_t offset;   // it lies in the frame here, or 0
    struct term value; // or else this is its value, unless that is unset too
};

// Of `this` in an inlined member function. Clang may give the object's offset in place of a value.
struct whereabouts part_locate_this(struct part *part, const struct scope *method, uint32_t step);

// The first step that writes to an object or passes it to a call, on a line or, with 0, on any.
// NO_STEP if there is none.
uint32_t part_first_touch(struct part *part, struct cxx_slot object, int line);

// Whether a function is a constructor or a destructor, which are sure to take `this` first.
bool makes_or_ends(const struct scope *method);
