// A name for a piece of code or data.
#pragma once

#include "base/macros.h"

struct symbol {
    uint64_t address, size;
    const char *name; // mangled
    bool is_function;
};
