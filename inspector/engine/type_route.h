// Tells GDB how to find, in its own reading of the debug info, a type that we have found in ours.
// A name is not enough: frames, lambdas and local classes have none that GDB can look up, and two
// files may give one name to different types.
#pragma once

#include "debuginfo/scope.h"
#include "report/json.h"

// How many inlined functions deep a scope is, which may be NULL. With an address, that tells GDB
// which of its blocks is meant.
int64_t scope_inline_depth(const struct scope *scope);

// Adds "type" to an open object. It holds:
//   "routes": ways to it from a variable of one of `functions` (any may be NULL). A step is the
//             rank of a member, or -1 for what a pointer or an array holds.
//   "shape":  what it is made of, down to names, for when GDB can follow no route.
//   "has_members", since GDB sees none in some structs that GCC declares in member functions.
void json_put_type_route(struct json *json, const struct type *type,
                         const struct scope *const *functions, size_t function_count);
