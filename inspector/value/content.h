// What does an object mean to a programmer? A std::string is text, a vector is a list, and an
// optional is the value in it. Text, JSON and expressions all ask here, one level at a time, so a
// type that is taught to this file works in all three.
//
// How to read a type is worked out once, and kept as its shape. To teach it more types, write a
// function that fills in a shape, and add it to the list in content.c.
#pragma once

#include "value/value.h"

enum content_kind {
    CONTENT_UNKNOWN,   // `words` say why: "<optimised out>"
    CONTENT_NONE,      // it holds nothing, as `words` say: "nullopt"
    CONTENT_SCALAR,    // `object` is a number, boolean, character or enumerator
    CONTENT_STRING,    // `count` characters of `width` bytes, from `object` on
    CONTENT_WORDS,     // `words`, or else what `print` says, are all that there is to know
    CONTENT_INNER,     // it stands for `object`
    CONTENT_REFERENCE, // likewise, but `object` lies elsewhere, at `address`
    CONTENT_OWNER,     // a smart pointer: it is `address`, and is shown with `object`
    CONTENT_POINTER,   // it is `address`; `object` is there, or is text if `width` is not 0
    CONTENT_ARRAY,     // `count` elements, one after another from `object` on
    CONTENT_LIST,      // these three have `read_items`: values alone,
    CONTENT_MAP,       // keys and values,
    CONTENT_RECORD,    // or names and values
};

enum string_extent {
    STRING_COUNTED,
    STRING_TERMINATED, // by a NUL; `count` is not used
    STRING_IN_BUFFER,  // `count` is the room, and text ends at a NUL
};

struct item {
    const char *name; // in a record; NULL for an anonymous member
    struct object key, value;
    bool is_opaque; // a virtual base, whose place is not known
};

struct items {
    VECTOR_OF(struct item);
    uint64_t total; // how many there are in all; 0 if that is not known
};

// How a list, a map or a record is written, if not as GDB would write it for C++.
struct notation {
    const char *open, *close, *empty;
    const char *between; // a name or a key, and its value
};

struct printer;

// A plain value. Its strings are constants, or last as long as the debug info.
struct content {
    enum content_kind kind;
    struct object object;
    uint64_t address, count;
    unsigned width;
    enum string_extent extent;
    const char *words;
    // Which of its type's named alternatives it is, as in a Rust enum; may be NULL. Text starts
    // with it, JSON has it as a key, and an expression can compare it.
    const char *variant;
    const char *before, *after; // around it, in text only; may be NULL
    // Appends the first `limit` items or more. False if the object's pointers and counts disagree.
    bool (*read_items)(const struct value_context *context, const struct content *content,
                       size_t limit, struct items *out);
    // If set, it gives the text in place of the usual one for the kind. Costly words belong
    // here, since a search of a million frames never calls it.
    void (*print)(struct printer *printer, const struct content *content);
    const struct notation *notation; // may be NULL
};

// How to read the objects of one type.
struct shape {
    struct content (*read)(const struct value_context *context, const struct shape *shape,
                           struct object object);
    // The rest is for `read` alone. Parts are members of an object at address 0.
    struct object parts[3];
    unsigned width, layout;
    const void *data;
};

static inline struct object shape_part(const struct shape *shape, size_t index, struct object whole)
{
    struct object model = shape->parts[index];
    if (!model.type || model.location.kind != LOCATION_MEMORY)
        return no_object;
    struct object part = object_part(whole, model.type, model.location.address);
    part.bit_offset = model.bit_offset;
    part.bit_size = model.bit_size;
    return part;
}

struct content content_of(const struct value_context *context, struct object object);

// What a pointer, an owner or a reference leads to, as its dynamic type, unless that is freed.
struct content content_behind(const struct value_context *context, const struct content *pointer);

// Whether the type is read in some way other than by its members.
bool has_own_shape(const struct value_context *context, const struct type *type);

// For those who write shapes.

struct content content_unknown(const char *why);
struct content content_missing(enum object_status status);
struct content content_none(const char *words);
struct content content_inner(struct object object);
struct content content_members(struct object object);
// These two check that the memory can be read, and is not freed.
struct content content_string(const struct value_context *context, struct object first,
                              unsigned width, uint64_t count);
struct content content_array(const struct value_context *context, struct object first,
                             uint64_t count);

bool is_freed(const struct value_context *context, uint64_t address);

// The bytes in one character of a string of this type; 0 if it is no character.
unsigned character_width(const struct type *type);

// For those who read contents.

// Appends its text, as value_format() does.
void content_format(const struct value_context *context, const struct content *content,
                    struct text *out);

struct string_reading {
    enum object_status status; // why it ends early, if it does
    bool is_cut;               // at the limit
};

// Appends up to `limit` characters of a string, or of the text behind a pointer, as UTF-8. Narrow
// strings come as they are, so they may be any bytes.
struct string_reading string_read(struct target *target, const struct content *content,
                                  uint64_t limit, struct text *out);

struct number {
    bool is_float;
    __int128 integer;
    long double real;
};

// The value of a scalar. False if it is not known, or fits neither form.
bool number_read(struct target *target, struct object scalar, struct number *out);
