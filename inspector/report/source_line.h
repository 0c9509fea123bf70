// What does a line of the program's source say? It may be absent, or edited since the build, so it
// is only ever shown.
#pragma once

#include "debuginfo/debuginfo.h"

// Appends a line, less its indentation and cut to a readable length. False if it is not to be had.
bool source_line(struct debuginfo *debuginfo, struct source_place place, struct text *out);
