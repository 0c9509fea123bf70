// Finds the unit that describes an address.
#pragma once

#include "debuginfo/dwarf/unit.h"

// A skeleton is returned as it is. NULL if there is none.
struct unit *image_unit_at(struct image *image, uint64_t pc);

// Appends each that may have a function there. Only gold leaves folded ones their addresses.
void image_units_at(struct image *image, uint64_t pc, struct unit_vector *out);

// If the module's DWARF is compressed, starts to inflate it as far as that unit and returns true.
bool image_prepare_unit(struct image *image, uint64_t pc);

void unit_finder_destroy(struct unit_finder *finder);
