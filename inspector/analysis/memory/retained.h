// How much of the heap does each group of frames keep alive, that nothing else does? It is what the
// program could no longer reach if those frames were gone.
#pragma once

#include "snapshot/inspection.h"

struct heap_share {
    uint64_t bytes, blocks;
};

// `group_of` has a number below `group_count` for each coroutine, or NO_COROUTINE for one that is
// to count as the rest of the program. `out` has one more share than that: what several groups keep
// alive together. Frames themselves are not counted.
void measure_retained_heap(struct inspection *inspection, const uint32_t *group_of,
                           uint32_t group_count, struct heap_share *out);
