// Which variables of an async function are alive at its await, and where are they?
#pragma once

#include "model/rust/rust.h"

const char *rust_variables(struct model *model, const struct coroutine *coroutine,
                           const struct native_frame *running, struct arena *arena,
                           struct variable_vector *out);

// Says why each variable that is missing or in doubt is so.
void explain_variables(struct rust *rust, const struct coroutine *coroutine,
                       struct explanation *out);
