// Finds the unit that describes an address.
#pragma once

#include "debuginfo/unit.h"

// A skeleton is returned as it is. NULL if there is none.
struct unit *image_unit_at(struct image *image, uint64_t pc);

void unit_finder_destroy(struct unit_finder *finder);
