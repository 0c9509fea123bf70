// What did a thread panic with? The standard library has no variables in its debug info, so the
// message is found by what its code passes to the function that calls the panic hook.
#pragma once

#include "model/rust/rust.h"

bool rust_exception(struct model *model, const struct thread *thread, struct text *out);
