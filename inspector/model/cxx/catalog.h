// Which coroutine functions does a module have? Their symbols say so. Those of a stripped module
// are added one by one, as their frames turn up.
#pragma once

#include "model/cxx/cxx.h"

enum cxx_role {
    CXX_ROLE_NONE,
    CXX_ROLE_RESUME,
    CXX_ROLE_DESTROY,
    CXX_ROLE_CLEANUP,
};

// Which of a coroutine's functions a symbol is, or is a part of. Quick.
enum cxx_role catalog_role(const char *symbol_name);

void catalog_read_all(struct cxx_model *model);
bool catalog_has_types(struct cxx_model *model, struct module *module); // accepts NULL
void catalog_deinit(struct cxx_model *model);

// These read the module that they need, and return NULL if there is no such type.
const struct cxx_type_vector *catalog_destroyed_by(struct cxx_model *model, uint64_t function);
// The same, but it may recognise a stripped module's type by the two words of a frame's header.
const struct cxx_type_vector *catalog_with_header(struct cxx_model *model, uint64_t resume,
                                                  uint64_t destroy);
// By the symbol of any of its functions, the ramp too. `address` is in that function.
const struct cxx_type_vector *catalog_named(struct cxx_model *model, const char *symbol_name,
                                            uint64_t address);

// A function with Clang's code that makes a frame: the ramp, or a caller that has it inlined.
const struct symbol *catalog_find_ramp(struct cxx_type *type);

// Whether just one place in the code makes frames of the type, if its ramp is inlined everywhere.
bool catalog_has_one_maker(const struct cxx_type *type);
