// Finds types by name. Units are stepped through for names only until the answer is known.
#pragma once

#include "debuginfo/dwarf/unit.h"

void type_index_destroy(struct type_index *index);

// The definition of a struct, union or enum that its own unit only declares.
struct entry find_definition(struct entry declaration);

// A type by its qualified name, as the code at `pc` in that unit would know it.
struct entry find_named_type(struct unit *unit, uint64_t pc, const char *name);
