// How did an exception come to the coroutine that let it escape? Each frame on its way kept a
// pointer to it in its promise, for the awaiting one to rethrow. Those frames are destroyed by
// then, but their bytes usually remain.
#pragma once

#include "model/cxx/cxx.h"
#include "model/postmortem.h"

// As postmortem_ops has it.
bool rethrow_find_path(struct model *model, const struct native_frame *native,
                       const struct coroutine *running, bool may_scan, struct exception_path *out);

// Moves a claim from the compiler's own handler to the co_await that rethrew, if there is one.
// Returns why, or NULL if the claim stands.
const struct reason *rethrow_correct_line(struct cxx_model *model, const struct native_frame *frame,
                                          struct claim *claim);
