// Which native frames run a coroutine, and which frame that is.
#pragma once

#include "model/cxx/cxx.h"

// The model's functions of these names.
struct claim cxx_claim(struct model *base, const struct native_frame *frame);
const struct coroutine_type *cxx_created_by(struct model *model, const struct native_frame *frame);

// How the frame that a native frame runs was found, and where its line came from.
void cxx_explain_running(struct model *model, const struct native_frame *frame,
                         struct explanation *out);
