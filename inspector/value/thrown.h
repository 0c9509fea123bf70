// C++ objects that were thrown, in libstdc++ and libc++abi.
#pragma once

#include "value/value.h"

// Each header has one of these words, this far before its end: "GNUCC++" or "CLNGC++", and then a
// byte that is 0, or 1 if the header only refers to the object of another.
#define GNU_EXCEPTION_CLASS UINT64_C(0x474e5543432b2b00)
#define LLVM_EXCEPTION_CLASS UINT64_C(0x434c4e47432b2b00)
enum {
    EXCEPTION_CLASS_DISTANCE = 32,
};

// The object of the exception whose header ends at an address: the one that follows, or the one
// that it rethrows. 0 if there is no such header.
uint64_t thrown_behind_header(struct target *target, uint64_t end);

// Appends its type and message, and those of the exceptions nested in it. For one with no message
// it gives the members, if the unit of one of `places` in the code has its type.
void thrown_format(const struct value_context *context, uint64_t object,
                   const struct address_vector *places, struct text *out);
