// The C++ standard library's types, in libstdc++ and libc++.
#pragma once

#include "value/object.h"

// Whether a type is std::NAME or an instance of that template, in any inline namespace.
bool is_standard(const struct type *type, const char *name);

// The size that the library's ABI gives a type which the compiler only declared, or 0.
uint64_t standard_declared_size(const struct type *type);
