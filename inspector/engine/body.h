// The code of a coroutine's body, as opposed to the dispatch, set-up and tear-down that the
// compiler or a macro puts around it and credits to the lines that open and close the function.
#pragma once

#include "snapshot/inspection.h"

// One function that holds code of a body: the resume function, or one with a copy of some of it.
struct body {
    struct inspection *inspection;
    const struct coroutine_type *type;
    const struct scope *function; // NULL without debug info; the calls below then find nothing
    const char *copy_name;        // the copy's name, if it is inlined in `function`
    const char *file;
    int opening_line, closing_line; // the body lies between them
    int last_line;                  // of the resume function's code
};

struct body body_of_type(struct inspection *inspection, const struct coroutine_type *type);
struct body body_in_frame(const struct body *body, const struct native_frame *frame);

// Its line at an address: for inlined code, that of the call. 0 or less if it has none there.
int body_line_at(const struct body *body, uint64_t address);
bool body_holds_line(const struct body *body, int line);

struct line_stop {
    uint64_t address;
    int line; // 0 in code around an inlined copy
};

struct line_stop_vector {
    VECTOR_OF(struct line_stop);
};

// Appends where its statements start, for a step from `from_line`.
void body_stops(const struct body *body, int from_line, struct line_stop_vector *out);

// Appends the instructions that return, and the jumps that may leave the function.
void body_exits(const struct body *body, struct address_vector *returns,
                struct address_vector *jumps);

// Where resuming from a point first reaches the body. Every such resumption passes there. If the
// dispatch cannot be followed that far, it is the first call on the way, or else the last place
// that is certain.
uint64_t body_landing(const struct body *body, const struct suspend_point *point);
