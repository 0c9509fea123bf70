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

// What object_part() does for an object that is not in memory. The usual case is inline, since a
// search takes it millions of times.
struct object object_part_elsewhere(struct object whole, const struct type *type, uint64_t offset);

// The part of an object that lies at an offset, as another type.
static inline struct object object_part(struct object whole, const struct type *type,
                                        uint64_t offset)
{
    return whole.location.kind == LOCATION_MEMORY ? object_at(type, whole.location.address + offset)
                                                  : object_part_elsewhere(whole, type, offset);
}

// One of the members or bases that type_members() gives for the object's type.
static inline struct object object_field(struct object whole, const struct member *member)
{
    if (member->is_virtual_base)
        return (struct object){.type = member->type, .location = no_object.location};
    struct object part = object_part(whole, member->type, member->offset + member->bit_offset / 8);
    part.bit_offset = member->bit_offset % 8;
    part.bit_size = member->bit_size;
    return part;
}

// Like type_size(), but it also knows the library's types that a compiler may only declare.
uint64_t object_size(const struct type *type);

enum object_status {
    OBJECT_KNOWN,
    OBJECT_OPTIMISED_OUT,
    OBJECT_UNREADABLE,
};

// What object_read() does for a bit-field, or an object that is not in memory.
enum object_status object_read_elsewhere(struct target *target, struct object object, void *out,
                                         size_t size);

// The object's first bytes; for a bit-field, its bits, extended with zeros.
static inline enum object_status object_read(struct target *target, struct object object, void *out,
                                             size_t size)
{
    if (object.location.kind != LOCATION_MEMORY || object.bit_size > 0)
        return object_read_elsewhere(target, object, out, size);
    return target_read(target, object.location.address, out, size) ? OBJECT_KNOWN
                                                                   : OBJECT_UNREADABLE;
}

// The same for a number that is to be shown, which keeps what may look like a pointer's tag.
static inline enum object_status object_read_number(struct target *target, struct object object,
                                                    void *out, size_t size)
{
    enum object_status status = object_read(target, object, out, size);
    if (target->has_tags && object.location.kind == LOCATION_MEMORY && object.bit_size == 0)
        target_read_with_tags(target, object.location.address, out, size);
    return status;
}

static inline bool object_bytes(struct target *target, struct object object, void *out, size_t size)
{
    return object_read(target, object, out, size) == OBJECT_KNOWN;
}

// An integer, bool, enum or pointer, sign-extended if it is signed.
bool object_integer(struct target *target, struct object object, uint64_t *out);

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
