// The true type of an object with virtual functions, as its vtable tells.
#pragma once

#include "value/value.h"

enum {
    VTABLE_HEADER_SIZE = 2 * WORD_SIZE, // before the place that objects point to
};

// The whole object of which the one at an address is a part. It has no type if that is not known.
struct object object_by_vtable(const struct value_context *context, uint64_t address);

// The same, or else the object as it is.
struct object object_dynamic(const struct value_context *context, struct object object);

bool type_has_vtable(const struct type *type);
