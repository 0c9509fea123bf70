// Small questions to a program's source text, which may be absent or edited since the build.
#pragma once

#include "debuginfo/debuginfo.h"

// Appends a line, less its indentation and cut to a readable length. False if it is not to be had.
bool source_line(struct debuginfo *debuginfo, struct source_place place, struct text *out);

// Whether the rest of a function, after the line of `place`, reads a variable before it assigns to
// it. False if that cannot be told.
bool source_reads_after(struct debuginfo *debuginfo, struct source_place function,
                        struct source_place place, const char *name);
