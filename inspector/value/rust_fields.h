// Where does a Rust type keep a field? Its name is looked for at any depth, so that wrappers such
// as UnsafeCell and NonNull may come and go between versions of a library.
#pragma once

#include "value/object.h"

// Whether a type's path, without its arguments, is this one: "alloc::vec::Vec".
bool type_is(const struct type *type, const char *path);

// The least deep member with a name, looking into every variant of an enum, as part of an object at
// address 0. "*" stands for any pointer, and a name in <> for any member of that type: "<Waker>".
// The result has no type if there is none.
struct object find_field(const struct type *type, const char *name);

// NULL if it has too few.
const struct type *generic_argument(const struct type *type, size_t index);
