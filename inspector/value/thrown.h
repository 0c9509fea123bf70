// C++ objects that were thrown, in libstdc++ and libc++abi.
#pragma once

#include "value/value.h"

// The object of the exception whose header ends at an address: the one that follows, or the one
// that it rethrows. 0 if there is no such header.
uint64_t thrown_behind_header(struct target *target, uint64_t end);

// Appends its type and message, and those of the exceptions nested in it. For one with no message
// it gives the members, if the unit of one of `places` in the code has its type.
void thrown_format(const struct value_context *context, uint64_t object,
                   const struct address_vector *places, struct text *out);
