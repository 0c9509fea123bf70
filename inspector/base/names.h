// What are the parts of a C++ name, as DWARF or the demangler writes it? This is the one place that
// reads their brackets. Names may be damaged: each function then stops at the end of the text.
#pragma once

#include "base/text.h"

// Just past the piece that starts at `at`: all from an opening <, (, [ or { to its closing bracket,
// or an operator's name such as "operator<<", or else one character. At the end, `at` itself.
const char *name_skip(const char *at);

// What follows the last "::" that is in no brackets: "vector<a::b>" of "std::vector<a::b>".
const char *name_unqualified(const char *name);

// The length up to its first template arguments: 6 for "vector<int>".
size_t name_stem_length(const char *name);

// Whether it is `stem`, with or without template arguments. Accepts a NULL name.
bool name_has_stem(const char *name, const char *stem);

// Appends one of its first template arguments, counted from 0. False if there is no such argument.
bool name_argument(const char *name, size_t number, struct text *out);

// Appends it without any of its template arguments.
void name_drop_arguments(const char *name, struct text *out);

// Appends it less default arguments and inline namespaces, and with long template arguments cut
// to "<...>".
void name_shorten(const char *name, struct text *out);
