// A comparison as text and as JSON.
#pragma once

#include "analysis/summary/diff.h"
#include "report/json.h"

// Each table has `limit` rows at most.
void print_diff(struct output *output, const struct diff *diff, size_t limit);

// Adds its keys to an open object.
void json_put_diff(struct json *json, const struct diff *diff);
