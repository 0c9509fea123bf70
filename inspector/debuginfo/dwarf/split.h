// Split DWARF: the .dwo or .dwp that holds the entries of a skeleton unit.
#pragma once

#include "debuginfo/dwarf/unit.h"

// The unit that holds this one's entries: itself, unless it is a skeleton whose file is found.
struct unit *unit_contents(struct unit *unit);

// A unit of a .dwp, from one of its two indexes; NULL if it has none with this signature.
struct unit *package_unit(struct debug_file *package, enum section_kind kind, uint64_t signature);

// Appends each unit of that index.
void package_units(struct debug_file *package, enum section_kind kind, struct unit_vector *out);
