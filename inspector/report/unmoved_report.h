// The chains that never moved, as text and as JSON. The target must be paused or in a rehearsal.
#pragma once

#include "analysis/summary/unmoved.h"
#include "report/json.h"

void print_unmoved(struct output *output, struct inspection *inspection,
                   const struct unmoved *unmoved);

// Adds "unmoved_count" and "unmoved" to an open object.
void json_put_unmoved(struct json *json, struct inspection *inspection,
                      const struct unmoved *unmoved);
