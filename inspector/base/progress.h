// A line on standard error that shows how far long work has come. It appears only on a terminal,
// and only once the command has run for a second.
#pragma once

#include "base/macros.h"

// Starts the clock for a command.
void progress_enable(bool on_terminal);

// Any thread may call this, often. A `total` of 0 means that it is not known.
void progress_update(const char *what, uint64_t done, uint64_t total);

// For a loop whose steps are too short to look at the clock in each.
static inline void progress_step(const char *what, uint64_t done, uint64_t total)
{
    if (done % 1024 == 0)
        progress_update(what, done, total);
}

// Erases the line, if there is one.
void progress_clear(void);

// From a clock that never goes back.
uint64_t monotonic_nanoseconds(void);
