// The state behind the symbol functions of debuginfo.h.
#pragma once

#include "debuginfo/image.h"

void symbol_table_destroy(struct symbol_table *table);

bool image_has_cxx_symbols(struct image *image);

// Whether functions with different names share the code at an address.
bool image_has_twins_at(struct image *image, uint64_t address);

// Only exported functions keep their symbols when a module is stripped.
bool image_has_local_functions(struct image *image);

// Whether it takes a C++ function from another module.
bool image_has_cxx_imports(struct image *image);
