// The C++ exception that a thread is dying of.
#pragma once

#include "model/model.h"

// The model's function `exception`.
bool exception_describe(const struct model_context *context, const struct thread *thread,
                        struct text *out);
