// Finds the files that describe a module. One from another build is never used.
// Each gives NULL if there is none, and the image owns what is found.
#pragma once

#include "debuginfo/image.h"

// The program or library itself.
struct debug_file *image_own_file(struct image *image);

// The one with its DWARF or, failing that, a separate one that may have only symbols.
struct debug_file *image_debug_file(struct image *image);

bool image_has_dwarf(struct image *image);

// What dwz moved out of the debug file, to share with other modules.
struct debug_file *image_shared_file(struct image *image);
