// Which locks does a call that is in progress hold? Those that every path to where it stands takes,
// and does not release afterwards.
#pragma once

#include "base/vector.h"
#include "code/host.h"
#include "processor/registers.h"

// Appends their addresses, where those are constants or the registers still tell them. Returns
// whether the function takes any lock at all.
bool find_held_locks(const struct code_host *code, const struct symbol *symbol, uint64_t pc,
                     const struct registers *registers, struct address_vector *out);
