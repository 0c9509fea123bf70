// Runs every check on a paused target.
#pragma once

#include "analysis/findings.h"

// Without `with_values`, no text from the target's memory, such as a task's name, is quoted.
void diagnose(struct inspection *inspection, bool with_values, struct diagnosis *out);
