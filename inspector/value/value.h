// Objects as a programmer expects to read them.
#pragma once

#include "base/text.h"
#include "heap/heap.h"
#include "value/object.h"

struct value_context {
    struct target *target;
    struct debuginfo *debuginfo;
    // Appends a few words on the coroutine that a handle refers to; false if there is none.
    bool (*describe_coroutine)(void *context, uint64_t address, struct text *out);
    void *context;
    struct heap *heap; // tells of freed memory, which is then not shown as content; may be NULL
    // What a member function would return for an object, if all that it does is fetch a word.
    // The target runs nothing. May be NULL.
    bool (*evaluate_getter)(struct target *target, uint64_t function, uint64_t object,
                            uint64_t *out);
};

// Appends one line of bounded length, safe for a terminal.
void value_format(const struct value_context *context, struct object object, struct text *out);
// The same in a few words, for an argument in a backtrace. It never walks the heap.
void value_format_brief(const struct value_context *context, struct object object,
                        struct text *out);

// Appends an address, and the symbol that it lies in.
void value_format_address(const struct value_context *context, uint64_t address, struct text *out);

// Appends a C++ type's or function's name, less default arguments and inline namespaces, and with
// long template arguments cut to "<...>".
void name_shorten(const char *name, struct text *out);

// Appends a qualified name without any of its template arguments.
void name_drop_arguments(const char *name, struct text *out);
