// Where the C++ standard library's types keep their contents, in libstdc++ and libc++.
// Nothing here reads the target, so an object at address 0 gives offsets.
#pragma once

#include "value/object.h"

// Whether a type is std::NAME or an instance of that template, in any inline namespace.
bool is_standard(const struct type *type, const char *name);

// Whether its name starts with "std::". It does not look for a definition.
bool is_in_standard_library(const struct type *type);

// The size that the library's ABI gives a type which the compiler only declared, or 0.
uint64_t standard_declared_size(const struct type *type);

// The member by one of several paths, between which is a '|'.
struct object object_any_member(struct object object, const char *paths);

// A template's argument that is a type, or NULL.
const struct type *type_argument(const struct type *type, size_t index);

// Those below give an object with no type if they do not apply.

// The plain pointer in a unique_ptr, shared_ptr or reference_wrapper.
struct object standard_pointer(struct object object);

// The start of a string_view or a span, and its length, which a span of fixed extent lacks.
struct object standard_view_start(struct object view);
struct object standard_view_length(struct object view);

// What an atomic, a container adaptor or an array wraps.
struct object standard_wrapped(struct object object);

struct object standard_tuple_element(struct object tuple, size_t index);

// The integer that says what an optional or a variant holds.
struct object standard_selector(struct object object);

// What it holds when that integer has this value.
struct object standard_alternative(struct object object, uint64_t selector);

// A std::chrono::time_point, from its clock's epoch. This one reads the target. False if the object
// is none, or lies beyond any date.
bool standard_time_point(struct target *target, struct object object, __int128 *nanoseconds);
