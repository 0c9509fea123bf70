#pragma once

#include "base/macros.h"

enum {
    WORKER_LIMIT = 8
};

// Calls job() for each index below `count`, in rising order but from several threads, and returns
// when all are done. `worker` is below WORKER_LIMIT, and no two threads share one.
void parallel_for(size_t count, void (*job)(void *context, size_t index, size_t worker),
                  void *context);
