// Is a frame alive, and why?
#pragma once

#include "model/cxx/cxx.h"

// The model's functions of these names.
bool cxx_confirm(struct model *model, struct coroutine *coroutine);
bool cxx_is_plainly_alive(const struct coroutine *coroutine, const struct heap_block *block,
                          bool is_alone);
void cxx_explain_absence(struct model *model, uint64_t address, struct explanation *out);

// Why a frame that is not running counts as alive.
void cxx_explain_state(struct model *model, uint64_t address, struct explanation *out);
