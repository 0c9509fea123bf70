// What stands behind a struct type.
#pragma once

#include "debuginfo/dwarf/die.h"

enum {
    // Of chains of typedefs, of bases, and of types within types.
    TYPE_DEPTH_LIMIT = 128
};

struct type_node {
    struct type type;
    struct entry entry;
    unsigned tag;
    unsigned dimension; // of an array's entry, which describes them all
    bool is_last_dimension;
    bool is_vector;
    uint64_t size, alignment; // 0 until known
    struct attribute target;

    // Each is filled in on first use.
    const struct type *target_type, *definition;
    const char *spelling;
    size_t member_count, enumerator_count, argument_count;
    const struct member *members;
    const struct enumerator *enumerators;
    const struct template_argument *arguments;
    const struct variants *variants;
};

static inline struct type_node *node_of_type(const struct type *type)
{
    return CONTAINER_OF(type, struct type_node, type);
}

// Never NULL.
const struct type *type_at(struct entry entry);

// What an attribute refers to: void if it is absent.
const struct type *attribute_type(const struct attribute *attribute);

static inline const struct type *die_type(const struct die *die)
{
    return attribute_type(die_attribute(die, DW_AT_type));
}

// The type that a function's or a type's template argument is; NULL if it has too few.
const struct type *entry_type_argument(struct entry entry, size_t index);

// A constant of this type, sign-extended if the type and the form call for it.
int64_t attribute_constant(const struct attribute *attribute, const struct type *type);
