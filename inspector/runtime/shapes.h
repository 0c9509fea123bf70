// How does an object print, if a `print` rule names its type?
#pragma once

#include "value/content.h"

// Serves as value_context.shape_by_rule, with the runtimes as its rules.
bool runtimes_shape(void *runtimes, const struct type *type, struct shape *out);
