// Names with their namespaces, classes and enclosing functions.
#pragma once

#include "debuginfo/dwarf/die.h"

// Of a namespace, a type or a function. Never NULL: one with no name is described.
const char *entry_qualified_name(struct entry entry);

// What a stand-in for a type in a type unit stands for; any other entry itself.
struct entry entry_behind_signature(struct entry entry);

bool tag_is_record(unsigned tag); // a struct, class or union
