// Statistics as text and as JSON. Neither needs the target to be paused.
#pragma once

#include "analysis/summary/stats.h"
#include "report/json.h"

// Shows `limit` functions at most.
void print_stats(struct output *output, struct inspection *inspection, const struct stats *stats,
                 size_t limit, bool with_library_frames);

// Adds its keys to an open object.
void json_put_stats(struct json *json, struct inspection *inspection, const struct stats *stats);
