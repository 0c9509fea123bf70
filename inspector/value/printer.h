// What the files that give shapes and print values share.
#pragma once

#include "value/content.h"
#include "value/line_breaks.h"
#include "value/standard.h"

// Past one of these, a value ends with "...".
struct print_limits {
    unsigned depth;      // of braces and pointers followed
    unsigned elements;   // of one array or container
    unsigned characters; // of one string
    size_t length;       // of the line, to which the last string and closing braces may add
};

struct printer {
    const struct value_context *context;
    struct target *target;
    struct text *out;
    struct break_marks *marks; // NULL if the text is to stay one line
    struct print_limits limits;
    size_t start; // of this value in `out`
    unsigned depth, nesting;
    const uint64_t *places; // in code whose units may have the type of a thrown object
    size_t place_count;
    unsigned steps; // bounds the work on damaged types, where it may print nothing
};

struct printer printer_start(const struct value_context *context, struct text *out);

void print_object(struct printer *printer, struct object object);
void print_content(struct printer *printer, const struct content *content);
void print_scalar(struct printer *printer, struct object object);
void print_string(struct printer *printer, const struct content *content); // in quotes
void print_character(struct printer *printer, uint32_t character, unsigned width);
void print_address(struct printer *printer, uint64_t address); // with its symbol
void print_bare_address(struct printer *printer, const struct content *content);
void print_name(struct printer *printer, const char *name); // shortened and escaped
void print_thrown(struct printer *printer, uint64_t object);

// " -> " and what a smart pointer owns, if there is room.
void print_owned(struct printer *printer, const struct content *owner);

// The address and a few words, if a live coroutine is there.
bool print_coroutine_at(struct printer *printer, uint64_t address);

// Notes that a line may break at the end of the text so far.
void print_mark(struct printer *printer, enum break_kind kind);

const char *missing_text(enum object_status status);

// Says why, and returns false, if the bytes are not known.
bool read_or_print_why(struct printer *printer, struct object object, void *out, size_t size);

// A shape's `read` for an object that stands for its first part.
struct content read_part(const struct value_context *context, const struct shape *shape,
                         struct object object);

// These return false for a type or a layout that they do not know.
bool standard_shape(const struct value_context *context, const struct type *type,
                    struct shape *out);
bool corolib_shape(const struct value_context *context, const struct type *type, struct shape *out);
bool rust_shape(const struct value_context *context, const struct type *type, struct shape *out);
bool rust_collection_shape(const struct type *type, struct shape *out);
// The object is at address 0.
bool string_shape(struct object object, struct shape *out);
bool string_view_shape(struct object object, struct shape *out);
bool duration_shape(const struct value_context *context, struct object object, struct shape *out);
bool time_point_shape(struct object object, struct shape *out);

bool is_corolib_frame(const struct type *type); // or the header that starts one

enum string_layout {
    STRING_GNU,
    STRING_GNU_SHARED, // libstdc++'s older ABI
    STRING_LLVM,
};

// A std::basic_string, for which no debug info is needed.
struct content standard_string_at(const struct value_context *context, struct object object,
                                  enum string_layout layout, unsigned width);
