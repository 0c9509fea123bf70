// How much more memory this process could use without crowding out its neighbours.
#pragma once

#include <stdint.h>

// In bytes: the least that the machine and each control group around us has left. Cached files
// count as left. `root` is the folder that holds proc and sys, "" outside tests.
uint64_t spare_memory(const char *root);
