// Which functions of a stripped module are a coroutine's? No symbol says so. But a frame starts
// with the addresses of two functions, and their code shows whether they resume and destroy it.
#pragma once

#include "model/cxx/cxx.h"

// The function that holds an address, with no name. All 0 unless that is in a stripped module.
struct symbol stripped_function_at(const struct cxx_model *model, uint64_t address);

// Where two words would be a frame's header, its functions: `resume` may be 0, as in a frame that
// has finished. False if they are not functions of one stripped module. Quick.
bool stripped_functions_of(const struct cxx_model *model, uint64_t resume, uint64_t destroy,
                           struct symbol functions[2]);

// The compiler that made the two for a coroutine, or NULL if they are something else.
const struct cxx_compiler *stripped_compiler_of(const struct cxx_model *model,
                                                const struct symbol functions[2],
                                                const struct reason **why);
