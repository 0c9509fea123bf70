// What does a coroutine's code do with each part of its frame? Where it hands out an address, an
// object lies there, and the function that takes it often tells of which type.
#pragma once

#include "model/cxx/body/body.h"

enum use_kind {
    USE_READ,
    USE_WRITE,
    USE_COMPUTE, // the address, often long before the line that needs it
    USE_ADDRESS, // it hands the address out
    USE_CONSTRUCT,
    USE_DESTROY,
};

struct frame_use {
    uint64_t offset;
    uint32_t size; // of a read or write
    enum use_kind kind;
    bool is_constant; // it writes `constant`
    int64_t constant;
    const struct type *type; // that it is used as; NULL if unknown
    const char *class_name;  // if only the symbol of a constructor or destructor tells that
    const struct part *part; // NULL in the destroy function
    uint32_t step;
    struct position position;  // 0 if unknown
    const struct scope *block; // NULL if unknown
};

struct frame_uses {
    VECTOR_OF(struct frame_use); // by offset
    struct map calculated;       // the slots whose value the code does arithmetic on, by offset
    struct range_vector exposed; // the parts that other code may change, by offset and disjoint
};

void uses_read(struct body *body, struct frame_uses *out);
void uses_deinit(struct frame_uses *uses);

// Fills in `exposed`, given the objects that are known from elsewhere. It sorts those.
void uses_find_exposed(struct frame_uses *uses, const struct cxx_type *type,
                       struct range_vector *objects);

// The exposed part that holds an offset, or NULL: a spill slot is in none.
const struct range *uses_exposed_at(const struct frame_uses *uses, uint64_t offset);

// The first use at or after an offset.
const struct frame_use *uses_from(const struct frame_uses *uses, uint64_t offset);

// Declares `use` as each in turn that starts among some bytes.
#define uses_each(use, uses, start, size)                                                          \
    for (const struct frame_use *(use) = uses_from(uses, start);                                   \
         (use) < (uses)->items + (uses)->count && (use)->offset - (start) < (size); (use)++)

bool uses_take_address(const struct frame_uses *uses, uint64_t start, uint64_t size);

// The compiler spills a value only to load it again, and never hands out the slot's address.
bool uses_look_spilled(const struct frame_uses *uses, uint64_t offset);

// Whether an object of the type `outer` has, at an offset, one of the type `inner`. With NULL for
// that: a pointer or reference.
bool type_has_at(const struct type *outer, uint64_t offset, const struct type *inner);

static inline bool type_is_pointer(const struct type *type)
{
    enum type_kind kind = type_unalias(type)->kind;
    return kind == TYPE_POINTER || kind == TYPE_REFERENCE;
}

// Anything else is a number or a pointer, which the optimiser copies freely.
static inline bool type_is_object(const struct type *type)
{
    enum type_kind kind = type_unalias(type)->kind;
    return kind == TYPE_STRUCT || kind == TYPE_UNION || kind == TYPE_ARRAY;
}

static inline bool same_type(const struct type *a, const struct type *b)
{
    a = type_unalias(a);
    b = type_unalias(b);
    return a == b || (a->kind == b->kind && a->name && same_string(a->name, b->name) &&
                      same_string(type_spelling(a), type_spelling(b)));
}
