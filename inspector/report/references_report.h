// The path of pointers that keeps a frame alive, as text and as JSON.
#pragma once

#include "analysis/memory/references.h"
#include "report/json.h"

void print_references(struct output *output, struct inspection *inspection,
                      const struct coroutine *coroutine, const struct reference_path *path);

// Adds "coroutine", "path" and "exact" to an open object.
void json_put_references(struct json *json, struct inspection *inspection,
                         const struct coroutine *coroutine, const struct reference_path *path);
