// A frame's contents, as a user sees them.
#pragma once

#include "model/cxx/cxx.h"

// The model's functions of these names.
const char *cxx_variables(struct model *model, const struct coroutine *coroutine,
                          const struct native_frame *running, struct arena *arena,
                          struct variable_vector *out);
void cxx_layout(struct model *model, const struct coroutine_type *base, struct arena *arena,
                struct coroutine_layout *out);

// Says why each variable that is missing or in doubt is so.
void cxx_explain_variables(const struct coroutine *coroutine, const struct native_frame *running,
                           struct explanation *out);
