// The libraries that coro knows. Each is a file of rules in runtime/libraries.
#pragma once

#include "base/macros.h"

struct runtime_library {
    const char *name;
    const char *rules;
};

// In the order in which their rules are tried. The last has no name.
extern const struct runtime_library runtime_libraries[];
