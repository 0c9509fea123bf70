// What is in a field of a library's object? Each search by name is done once for a type. For the
// main thread.
#pragma once

#include "model/rust/rust.h"
#include "value/rust_fields.h"

// Takes each name of a path in turn, as find_field() does, and follows the pointer of a "*":
// "inner.*.rx_waker.<Waker>". The path must be a constant. The result has no type if it is missing.
struct object field_of(struct rust *rust, struct object whole, const char *path);

// The same within a type, with no "*". The address is then an offset.
struct object field_in(struct rust *rust, const struct type *type, const char *path);

// A field of at most a word, without its sign; 0 if it is missing or cannot be read.
uint64_t field_number(struct rust *rust, struct object whole, const char *path);

// The first pointer in a type that wraps one, as Pin, NonNull and Arc do. It has no type if there
// is none.
struct object pointer_in(struct rust *rust, const struct type *type);

// The type that a function's first parameter points to, as `self` does. NULL if there is none, or
// if the function is NULL.
const struct type *receiver_of(struct rust *rust, const struct scope *function);
