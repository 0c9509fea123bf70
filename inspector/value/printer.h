// What the files that print values share. Private to this folder.
#pragma once

#include "value/standard.h"
#include "value/value.h"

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
    struct heap *heap; // may be NULL
    struct text *out;
    struct print_limits limits;
    size_t start; // of this value in `out`
    unsigned depth, nesting;
    const uint64_t *places; // in code whose units may have the type of a thrown object
    size_t place_count;
    unsigned steps; // bounds the work on damaged types, where it may print nothing
};

struct printer printer_start(const struct value_context *context, struct text *out);

void print_object(struct printer *printer, struct object object);
void print_scalar(struct printer *printer, struct object object);
void print_address(struct printer *printer, uint64_t address); // with its symbol
void print_name(struct printer *printer, const char *name);    // shortened and escaped

const char *missing_text(enum object_status status);

// Says why, and returns false, if the bytes are not known.
bool read_or_print_why(struct printer *printer, struct object object, void *out, size_t size);

// Says so, and returns true, if the allocator has taken this memory back.
bool print_if_freed(struct printer *printer, uint64_t address);

// What a smart pointer or a reference leads to, as its dynamic type.
void print_pointee(struct printer *printer, struct object pointee);
void print_referent(struct printer *printer, struct object reference); // with its address

// The address and a few words, if a live coroutine is there.
bool print_coroutine_at(struct printer *printer, uint64_t address);

// Braces around items. If list_open() returns false it has printed all there is to print.
struct list {
    struct printer *printer;
    uint64_t count;
    bool is_cut;
};

bool list_open(struct printer *printer, struct list *list);
// Before each item. False if there is no room for it.
bool list_next(struct list *list);
// `total` is how many items there are in all, or 0 if that is not known.
void list_close(struct list *list, uint64_t total);

// `count` objects that lie one after another, from `first` on.
void print_elements(struct printer *printer, struct object first, uint64_t count);

// The bytes in one character of a string of this type; 0 if it is no character.
unsigned character_width(const struct type *type);

// Text in quotes. `first` gives only the place of its first character.
void print_counted_string(struct printer *printer, struct object first, unsigned width,
                          uint64_t count);
void print_terminated_string(struct printer *printer, uint64_t address, unsigned width);
void print_character_array(struct printer *printer, struct object first, unsigned width,
                           uint64_t count);
void print_character(struct printer *printer, uint32_t character, unsigned width);

// Those that return false do so, having printed nothing, for a type or a layout that they do not
// know.
bool print_standard(struct printer *printer, struct object object);
bool print_string(struct printer *printer, struct object object);
bool print_string_view(struct printer *printer, struct object object);
bool print_duration(struct printer *printer, struct object object);
bool print_time_point(struct printer *printer, struct object object);
bool print_corolib_frame(struct printer *printer, struct object frame);

bool is_corolib_frame(const struct type *type); // or the header that starts one

enum string_layout {
    STRING_GNU,
    STRING_GNU_SHARED, // libstdc++'s older ABI
    STRING_LLVM,
};

void print_string_at(struct printer *printer, struct object object, enum string_layout layout,
                     unsigned width);
void print_thrown(struct printer *printer, uint64_t object);

// For an object whose pointers and counts do not agree.
void print_invalid(struct printer *printer, const char *what);
