// How many rows a verb's tables show.
#pragma once

#include "command/options.h"

#define TOP_OPTION                                                                                 \
    {                                                                                              \
        "top", 0, "N", "show N rows of each table, not 20"                                         \
    }

static inline struct error *read_top_option(const struct call *call, size_t *out)
{
    int rows = 20;
    const char *given = call_option(call, "top");
    struct error *error = given ? parse_id("top", given, &rows) : NULL;
    *out = (size_t)rows;
    return error;
}
