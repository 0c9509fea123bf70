// Reads what `coro list --json` wrote, in this or any earlier release.
#pragma once

#include "analysis/summary/diff.h"

// Whether a file is to be read as a saved list, and not as a core. Nothing is taken from a pipe.
bool is_saved_list(const char *path);

// Memory grows with the number of coroutines, not with the size of the text.
MUST_CHECK struct error *diff_add_saved_list(struct diff *diff, enum side side, const char *path,
                                             const char *const *rule_files);
