// What does a function's source text say: where are its co_await and co_yield keywords, and where
// may its variables change? The file may have been edited since the build, so there is no way to
// its text but through a check against the binary.
#pragma once

#include "debuginfo/debuginfo.h"

struct position {
    int line, column;
};

static inline int position_compare(struct position a, struct position b)
{
    return a.line != b.line ? (a.line > b.line) - (a.line < b.line)
                            : (a.column > b.column) - (a.column < b.column);
}

static inline struct position position_of(struct source_place place)
{
    return (struct position){place.line, place.column};
}

// A keyword or else a macro, which may hide any number of them.
struct keyword {
    struct position start, end; // up to the end of its operand
    struct position statement;  // where the statement around it starts, at the earliest
    struct position clause;     // and at the latest: just past the last semicolon or brace
    struct position macro;      // the macro in whose arguments it stands, if any
    bool is_macro, is_yield;
    bool is_doubtful; // under #if or if constexpr, so perhaps not compiled
    bool never_suspends;
};

struct keyword_vector {
    VECTOR_OF(struct keyword);
};

// The file that a function is written in, from wherever it is on this machine. NULL if it is not to
// be found, or does not fit the function's line table. It lasts as long as the debuginfo.
const struct source *source_of_function(struct debuginfo *debuginfo, const struct scope *function,
                                        const char *file);

// The function's own positions vouch for that file only up to the last of them. For a place further
// down, this checks it against all the code of the function's unit.
bool source_fits_as_far_as(struct debuginfo *debuginfo, const struct scope *function,
                           struct source_place place);

// A line, without its indentation and its end; NULL if it is blank. Or if the file is not to be
// found, or does not fit one of the functions in it that have been read so far. Untrusted.
const char *source_line_at(struct debuginfo *debuginfo, struct source_place place, size_t *length);

// Appends the keywords of the first body after a position, in the order that compilers number
// them: an operand before its keyword, and a loop's body before its increment. Leaves out those of
// lambdas inside. Returns the line on which the body ends, or 0 if there is no such body.
int source_keywords(const struct source *source, struct position start, struct keyword_vector *out);

// A place where a variable may change: it or a member is assigned to, or else it is handed to
// code that could take it by reference.
struct source_change {
    int line, last_line; // to the end of its statement
    int loop_line;       // where the outermost loop starts that repeats it; else its own line
    bool is_assignment;
};

static inline bool source_change_has_line(const struct source_change *change, int line)
{
    return line >= change->line && line <= change->last_line;
}

// What the source says of one variable.
struct source_name {
    bool is_found;
    struct position declared, initialised,
        scope_end; // of a local; the second is past its initialiser
    struct {
        VECTOR_OF(struct source_change); // the caller's to release
    } changes;
};

// The words of the first body after a position, or NULL. The source must outlive them.
struct source_words *source_words(const struct source *source, struct position start);
void source_words_destroy(struct source_words *words); // accepts NULL

// Finds the variable of a name that is a parameter, or is declared on a line. With a line of 0, it
// is the first structured binding of that name.
void source_find_name(const struct source_words *words, const char *name, bool is_parameter,
                      int line, struct source_name *out);
