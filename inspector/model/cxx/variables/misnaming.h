// Signs in the code that DWARF, at a step, names a place which does not hold the variable there.
#pragma once

#include "model/cxx/body/body.h"

// When the optimiser regroups a sum, DWARF may name the register with the new sum for a variable
// that is only a part of it. That sum was computed for a later line, or is of one term twice.
bool may_be_regrouped(const struct part *part, struct term value, uint32_t step);

// The scheduler moves instructions past DWARF's statements. So a register may be named before the
// load that gives it the value, while it holds something that this block has no use for.
bool is_named_too_soon(const struct part *part, uint32_t step, unsigned number);

// A register may be named halfway through a line's work on it, as between a load and an addition.
bool is_named_halfway(const struct part *part, uint32_t step, unsigned number);

// A slot may be named after its value was loaded, and another has taken its place.
bool is_named_too_late(const struct part *part, uint32_t step, int64_t offset);
