// How do GCC and Clang differ in what they make of a coroutine? The rest of the model asks this
// table, and never which compiler it is.
//
// GCC splits a coroutine into functions first and optimises afterwards, so its frame and suspend
// points mirror the source. Clang optimises first, so it keeps only what is still needed then.
#pragma once

#include "debuginfo/scope.h"

struct cxx_type;

struct cxx_compiler {
    const char *name;

    const char *frame_variable, *promise_variable; // as DWARF has them in the resume function

    unsigned first_index, index_step; // how it numbers the suspend points
    unsigned index_size;              // in bytes; 0 if that depends on the function
    bool marks_destruction;           // destroying a frame makes its index odd

    // Each co_await that is compiled has one point, in the order of the source, and so has the
    // initial suspend. Otherwise points may be dropped, copied, merged or reordered.
    bool keeps_all_points;
    // Each variable and awaiter is a named member of the frame, and stays there. Otherwise the
    // frame holds only values that are used after a suspension, and objects may share a place.
    bool keeps_all_variables;
    // The ramp has its own copy of the body up to the first suspension. Otherwise it only calls
    // the resume function, as the destroy function does.
    bool ramp_holds_body;
    // The line table gives the position of the co_await keyword. Otherwise it gives the end of
    // the operand, and credits the compiler's own code to the function's closing brace.
    bool records_keywords;

    // Fills in what DWARF says of the frame, the promise and the index.
    void (*read_layout)(struct cxx_type *type);
    // A name that starts with the ramp's symbol, from a resume function's DWARF; or NULL.
    const char *(*ramp_name_of)(const struct scope *resume);
};

extern const struct cxx_compiler cxx_gcc, cxx_clang;

// A variable that the compiler declares for a coroutine, in its function's outer scopes; or NULL.
const struct scope_variable *cxx_find_variable(const struct scope *function, const char *name);

// The name of the frame that such a variable points to, which is that of the ramp and ".Frame".
const char *cxx_gcc_frame_name(const struct scope *function, const char *variable_name);

// False for the variables that a compiler adds.
bool cxx_is_users_variable(const struct scope_variable *variable);
