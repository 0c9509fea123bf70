// Variables as text and as JSON.
#pragma once

#include "report/json.h"
#include "snapshot/inspection.h"

void print_variables(struct output *output, struct inspection *inspection,
                     const struct variable_vector *variables, size_t indent);

// Adds an item to an open array.
void json_put_variable(struct json *json, struct inspection *inspection,
                       const struct variable *variable);

// Adds "variables" to an open object.
void json_put_variables(struct json *json, struct inspection *inspection,
                        const struct variable_vector *variables);

// Appends " (cart=0x0, ...)": the arguments whose values are known and short.
void format_arguments(struct inspection *inspection, const struct variable_vector *variables,
                      struct text *out);
