// Runs the engine in a child process, since the libraries that it uses crash and hang on damaged
// input. If the child dies or stalls while parsing a file, it is run again without that file.
#pragma once

#include "base/macros.h"

struct engine {
    int (*run)(void *context); // in the child; returns the exit status
    void *context;
};

// Returns the exit status.
int supervise(const struct engine *engine);
