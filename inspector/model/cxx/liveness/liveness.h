// Is a frame alive, and why?
#pragma once

#include "model/cxx/cxx.h"

// The model's function of this name.
bool cxx_confirm(struct model *model, struct coroutine *coroutine);

// Why the bytes at an address count as a live frame, or do not. Adds nothing if they are not like a
// frame at all.
void cxx_explain_state(struct model *model, uint64_t address, struct explanation *out);
