// What is a Rust function called in its source? Results last as long as the debuginfo.
#pragma once

#include "debuginfo/debuginfo.h"

// In either mangling.
bool is_rust_symbol(const char *symbol);

// The `main` that the program's author wrote, or NULL.
const struct symbol *rust_main_symbol(struct debuginfo *debuginfo, struct module *module);

// From DWARF's path to the source's. An async function's body, "db::get::{async_fn#0}", is
// "db::get". An impl block, which DWARF only numbers, takes its type's name from the symbol, which
// may be NULL: "db::{impl#2}::get" is "db::Pool::get".
const char *rust_function_name(struct debuginfo *debuginfo, const char *path, const char *symbol);
