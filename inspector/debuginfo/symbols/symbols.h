// The state behind the symbol functions of debuginfo.h.
#pragma once

#include "debuginfo/image.h"

void symbol_table_destroy(struct symbol_table *table);

bool image_has_cxx_symbols(struct image *image);

// Whether functions with different names share the code at an address.
bool image_has_twins_at(struct image *image, uint64_t address);
