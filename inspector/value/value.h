// Objects as a programmer expects to read them.
#pragma once

#include "base/map.h"
#include "base/names.h"
#include "base/text.h"
#include "heap/heap.h"
#include "value/object.h"

struct shape;

// How each type that was met is read. Start from {0}; it can be used again after deinit.
struct shape_cache {
    struct map by_type;
    struct arena arena;
};

void shape_cache_deinit(struct shape_cache *cache);

struct value_context {
    struct target *target;
    struct debuginfo *debuginfo;
    // Appends a few words on the coroutine that a handle refers to; false if there is none.
    bool (*describe_coroutine)(void *context, uint64_t address, struct text *out);
    void *context;
    struct libc *libc;
    struct heap *heap; // tells of freed memory, which is then not shown as content; may be NULL
    bool *wanted_heap; // if not NULL, it is set where the heap is NULL and would have been asked
    // Fills in the shape (value/content.h) of a struct that a rule describes. It is asked once for
    // each type, which may be a mere declaration. May be NULL.
    bool (*shape_by_rule)(void *rules, const struct type *type, struct shape *out);
    void *rules;
    struct shape_cache *shapes; // empty it when the rules or the modules change
};

enum {
    VALUE_FULL_DEPTH = 12, // of braces and smart pointers
};

struct value_layout {
    unsigned depth;
    // Where to break lines, or 0 for one line; where the value starts; and the indent of the line
    // that it starts on.
    size_t width, column, indent;
};

// Appends one line of bounded length, safe for a terminal.
void value_format(const struct value_context *context, struct object object, struct text *out);
// The same to a chosen depth, and in indented lines if it is too wide for one.
void value_format_lines(const struct value_context *context, struct object object,
                        const struct value_layout *layout, struct text *out);
// The same in a few words, for an argument in a backtrace. It never walks the heap.
void value_format_brief(const struct value_context *context, struct object object,
                        struct text *out);

// Appends an address, and the symbol that it lies in.
void value_format_address(const struct value_context *context, uint64_t address, struct text *out);
