// Which thread holds a lock that does not record its owner? musl's default mutexes do not, nor does
// any read-write lock record its readers. So the threads' code is asked.
#pragma once

#include "base/map.h"
#include "snapshot/inspection.h"

// Maps the address of each lock that some thread's functions hold to that thread, or to NULL if
// several do. A lock that was taken by a function that has returned is not found.
void find_locking_threads(struct inspection *inspection, struct map *out);
