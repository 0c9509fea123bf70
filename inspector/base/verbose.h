// The account that --verbose gives on standard error: which files were tried, and what was
// recognised. Any thread may add a line. Its text may come from the target.
#pragma once

#include "base/text.h"

// Does nothing unless --verbose was given.
void verbose(const char *format, ...) PRINTF_LIKE(1, 2);

void verbose_enable(bool enabled);
bool verbose_is_enabled(void);

// Moves the lines so far, escaped for a terminal, to `out`. They wait here, since a write to a
// full pipe must not keep a live target stopped.
void verbose_take(struct text *out);
