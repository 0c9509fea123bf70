// Variables as text and as JSON.
#pragma once

#include "report/json.h"
#include "snapshot/inspection.h"
#include "value/expression.h"

void print_variables(struct output *output, struct inspection *inspection,
                     const struct variable_vector *variables, size_t indent);

// An expression's value, as a variable of that name would be given.
void print_outcome(struct output *output, struct inspection *inspection, const char *name,
                   const struct outcome *outcome);
// Adds an item to an open array.
void json_put_outcome(struct json *json, struct inspection *inspection, const char *name,
                      const struct outcome *outcome);
// Appends it on one line, for a table.
void format_outcome(struct inspection *inspection, const struct outcome *outcome, unsigned depth,
                    struct text *out);

// Adds "variables" to an open object.
void json_put_variables(struct json *json, struct inspection *inspection,
                        const struct variable_vector *variables);

// Appends " (cart=0x0, ...)": the arguments whose values are known and short.
void format_arguments(struct inspection *inspection, const struct variable_vector *variables,
                      struct text *out);
