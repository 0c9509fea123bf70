// Types as plain data. All of it belongs to the debuginfo that gave it, and lasts as long.
// Parts behind a function are read from DWARF on first use.
#pragma once

#include "base/macros.h"

enum type_kind {
    TYPE_UNKNOWN, // missing or damaged: a type pointer is never NULL
    TYPE_VOID,
    TYPE_BOOL,
    TYPE_INTEGER,
    TYPE_CHARACTER,
    TYPE_FLOAT,
    TYPE_COMPLEX,
    TYPE_ENUM,
    TYPE_POINTER,
    TYPE_REFERENCE,
    TYPE_MEMBER_POINTER,
    TYPE_ARRAY,  // of one dimension; its element may be an array
    TYPE_STRUCT, // or a class
    TYPE_UNION,
    TYPE_FUNCTION,
    TYPE_TYPEDEF,
    TYPE_QUALIFIED, // const, volatile, restrict or _Atomic
};

struct type {
    enum type_kind kind;
    const char *name; // unqualified, with template arguments; NULL if it has none
    bool is_signed;
    bool is_artificial;
    bool is_rust;
    bool is_declaration; // its unit does not define it; type_strip() looks for one that does
    uint64_t count;      // an array's elements; 0 if unknown
};

struct member {
    const char *name; // NULL for a base or an anonymous member
    const struct type *type;
    uint64_t offset;
    unsigned bit_offset, bit_size; // from `offset`, lowest bit first; a size of 0 for no bit-field
    bool is_base;
    bool is_virtual_base; // its offset is not known
    bool is_artificial;
    uint64_t alignment; // if the source asks for one, else 0
};

struct enumerator {
    const char *name;
    int64_t value;
};

// One alternative of a Rust enum, or one state of an async function.
struct variant {
    struct member member; // a struct that holds its fields
    uint64_t value;       // of the discriminant
    bool is_default;      // it stands for every value that no other has
    struct {
        const char *file;
        int line;
    } declared;
};

struct variants {
    struct member discriminant; // has no type if there is only one variant
    const struct variant *items;
    size_t count;
};

struct template_argument {
    const char *name;
    const struct type *type;
    bool has_value;
    int64_t value;
};

// Without typedefs and qualifiers. A struct that is only declared becomes its definition, if the
// module has one or, in C++, if any has. The functions below that take a struct or an enum do this
// themselves.
const struct type *type_strip(const struct type *type);

// The same, but a declaration is left as it is. Finding a definition may read the whole module.
const struct type *type_unalias(const struct type *type);

// What it points to, holds, renames, qualifies or returns.
const struct type *type_target(const struct type *type);

uint64_t type_size(const struct type *type);      // 0 if unknown
uint64_t type_alignment(const struct type *type); // at least 1

// As a programmer writes it, with namespaces: "const struct cart *", "std::vector<int>".
const char *type_spelling(const struct type *type);

// Each returns the count. Static members are left out, and argument packs are flattened.
size_t type_members(const struct type *type, const struct member **out);
size_t type_enumerators(const struct type *type, const struct enumerator **out);
size_t type_template_arguments(const struct type *type, const struct template_argument **out);

// Never NULL; it has no items if the type is no such enum.
const struct variants *type_variants(const struct type *type);

// The variant that a value of the discriminant stands for, or NULL.
const struct variant *variant_of_value(const struct variants *variants, uint64_t value);

// Whether it is a struct with no data, not even in its bases.
bool type_is_empty(const struct type *type);

// Looks through bases and anonymous members too. The offset is from the start of `type`.
bool type_find_member(const struct type *type, const char *name, struct member *out);

// What the first member function of that name returns, in bases too; NULL if there is none.
const struct type *type_method_result(const struct type *type, const char *name);
