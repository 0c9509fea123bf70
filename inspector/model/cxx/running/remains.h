// Which coroutine was it, that lay here? free() overwrites the two words that name a frame's
// functions, but leaves the size of its block, its index and what else it held.
#pragma once

#include "model/cxx/cxx.h"
#include "model/postmortem.h"

// `maker` is the coroutine that called it, or NULL if that is not known.
bool remains_identify(struct cxx_model *model, uint64_t address, struct cxx_type *maker,
                      struct remains *out);

bool holds_pointer_into(struct target *target, struct range bytes, struct range wanted);
