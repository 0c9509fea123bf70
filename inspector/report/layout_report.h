// Where things lie in a coroutine's frame.
#pragma once

#include "report/coroutine_report.h"

// A type's size, members and suspend points.
void print_type(struct output *output, const struct coroutine_type *type);
void json_put_type(struct json *json, const struct coroutine_type *type); // as an array's item

// A frame's members with their offsets and bytes, alive or not.
void print_raw_frame(struct output *output, struct target *target,
                     const struct coroutine *coroutine);
void json_put_raw_frame(struct json *json, struct target *target,
                        const struct coroutine *coroutine); // adds "raw" to an open object
