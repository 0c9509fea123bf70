// Where does a value that is too wide for one line break?
#pragma once

#include "value/value.h"

enum break_kind {
    BREAK_OPEN,    // after an opening brace
    BREAK_ITEM,    // after the comma and space that follow an item
    BREAK_CLOSE,   // before a closing brace
    BREAK_QUOTE,   // after a string's opening quote
    BREAK_UNQUOTE, // before its closing one
};

struct break_mark {
    size_t offset;
    enum break_kind kind;
};

struct break_marks {
    VECTOR_OF(struct break_mark); // in the order of the text
};

// Appends the line. Braces that do not fit get a line for each item, or for as many short ones as
// fit. A string that does not fit becomes several, one under the other.
void break_lines(const struct text *line, const struct break_marks *marks,
                 const struct value_layout *layout, struct text *out);
