// Typed bytes in the target, and the ways from one to another. Objects are plain values that
// borrow their type and bytes. A step that fails gives an unreadable object, so steps chain.
#pragma once

#include "debuginfo/debuginfo.h"

struct object {
    const struct type *type; // NULL only after a failed step
    struct location location;
    unsigned bit_offset, bit_size;
};

extern const struct object no_object; // what a failed step gives

static inline struct object object_at(const struct type *type, uint64_t address)
{
    return (struct object){.type = type, .location = {.kind = LOCATION_MEMORY, .address = address}};
}

// A member by name, in bases too. The path may have dots: "waiters.head".
struct object object_member(struct object object, const char *path);
struct object object_element(struct object array, uint64_t index);
struct object object_dereference(struct target *target, struct object pointer);

// The part of an object that lies at an offset, as another type.
struct object object_part(struct object whole, const struct type *type, uint64_t offset);
// One of the members or bases that type_members() gives for the object's type.
struct object object_field(struct object whole, const struct member *member);

// Like type_size(), but it also knows the library's types that a compiler may only declare.
uint64_t object_size(const struct type *type);

enum object_status {
    OBJECT_KNOWN,
    OBJECT_OPTIMISED_OUT,
    OBJECT_UNREADABLE,
};

// The object's first bytes; for a bit-field, its bits, extended with zeros.
enum object_status object_read(struct target *target, struct object object, void *out, size_t size);

// An integer, bool, enum or pointer, sign-extended if it is signed.
bool object_integer(struct target *target, struct object object, uint64_t *out);
bool object_bytes(struct target *target, struct object object, void *out, size_t size);

enum variable_role {
    VARIABLE_ARGUMENT, // `this` too
    VARIABLE_CAPTURE,
    VARIABLE_LOCAL,
    VARIABLE_PROMISE,
    VARIABLE_AWAITER,
    VARIABLE_RESULT,
};

struct variable {
    const char *name; // as the source has it
    enum variable_role role;
    struct object object;
    bool is_inferred; // it may not be alive here, or may have changed since this copy was made
    bool is_spent;    // known not to be read again after resuming here
};

struct variable_vector {
    VECTOR_OF(struct variable);
};

// Appends the arguments and locals of a native frame that are in scope, innermost first, but
// not those whose declaration is yet to be reached. Bytes are put in the arena.
void variables_of_frame(const struct source_frame *frame, const struct activation *activation,
                        struct arena *arena, struct variable_vector *out);
