// Functions and the scopes inside them, as plain data. All of it belongs to the debuginfo that
// gave it, and lasts as long. Addresses are the target's.
#pragma once

#include "base/vector.h"
#include "debuginfo/type.h"

struct source_place {
    const char *file; // whole, joined to the compilation directory; NULL if unknown
    int line, column; // 0 if unknown
};

enum scope_kind {
    SCOPE_FUNCTION,
    SCOPE_INLINED,
    SCOPE_BLOCK,
};

struct scope {
    enum scope_kind kind;
    const struct scope *parent; // NULL for a function
    const struct range *ranges; // none is empty, and there may be none
    size_t range_count;
    uint64_t entry;           // where it starts, even if it has no code left; 0 if unknown
    struct source_place call; // where an inlined function is called
};

// What an abstract origin or a specification says is merged in.
struct function_info {
    const char *name;           // unqualified; NULL if it has none
    const char *qualified_name; // with namespaces and classes, without parameters
    const char *linkage_name;
    struct source_place declared;
    const struct type *owner; // the class that declares it, or NULL
    const char *producer;     // the compiler, as its unit names it; may be NULL
    struct module *module;
    uint64_t entry;
    bool is_artificial, is_rust;
};

struct scope_variable {
    const char *name; // may be NULL
    const struct type *type;
    struct source_place declared;
    bool is_parameter, is_artificial;
    const struct scope *scope;
};

struct scope_label {
    const char *name;
    struct source_place declared;
    uint64_t address; // 0 if it has none
};

// The nearest function or inlined function: the scope itself, or one around it.
const struct scope *scope_function(const struct scope *scope);
const struct function_info *scope_function_info(const struct scope *scope);

// The name as DWARF nests it, where function_info has the name to show: "db::{impl#2}::get<u8>".
const char *scope_function_path(const struct scope *scope);

// The type that a function's template argument is; NULL if it has too few.
const struct type *scope_type_argument(const struct scope *scope, size_t index);

// What the scope's function returns, or NULL.
const struct type *scope_result_type(const struct scope *scope);

// A name for this function, with its place if it is a lambda's: "main::{lambda}::operator()"
// becomes "main::{lambda at relay.cc:38}::operator()".
const char *scope_place_lambda(const struct scope *scope, const char *name);

// The tree that this one is a copy of, or NULL. It has no addresses, but keeps the variables and
// blocks that a copy may drop.
const struct scope *scope_origin(const struct scope *scope);

bool scope_holds(const struct scope *scope, uint64_t pc);

// Each returns the count, and keeps DWARF's order, but parameters are in the source's.
size_t scope_children(const struct scope *scope, const struct scope *const **out);
size_t scope_variables(const struct scope *scope, const struct scope_variable *const **out);
size_t scope_labels(const struct scope *scope, const struct scope_label **out);
