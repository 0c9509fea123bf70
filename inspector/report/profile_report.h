// A profile as folded stacks, which flame graph tools and speedscope read, and as JSON.
#pragma once

#include "analysis/summary/profile.h"
#include "report/json.h"

// "checkout [await_price]", or what stands for frames that were left out. Not yet escaped.
void format_profile_frame(const struct profile_frame *frame, struct text *out);

// One line for each stack: its frames, outermost first and between semicolons, and its count.
void print_folded(struct output *output, const struct profile *profile);

// Adds "stacks" to an open object.
void json_put_profile(struct json *json, const struct profile *profile);
