// In an optimised coroutine, Clang describes a pointer whose value is "frame + 32" just as it does
// one that is stored at "frame + 32". Read as DWARF says, the first kind gives garbage.
#pragma once

#include "debuginfo/location.h"

// Decides from what else is at that address, and gives up where that does not tell.
// Any other location is returned as it is.
struct location settle_clang_pointer(const struct scope_variable *variable, struct location stated,
                                     const struct activation *activation, struct arena *arena);

// Where DWARF says that a variable is.
struct location variable_locate_as_stated(const struct scope_variable *variable,
                                          const struct activation *activation, struct arena *arena);
