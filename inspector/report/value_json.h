// A value as JSON data, for scripts.
#pragma once

#include "report/json.h"
#include "value/value.h"

// Adds "data" to an open object, and "data_cut" if a limit left part of it out.
void json_put_data(struct json *json, const struct value_context *context, struct object object,
                   unsigned depth);
