// How many coroutines stand at each suspend point.
#pragma once

#include "snapshot/snapshot.h"

// Coroutines at one point and in one state. Each that runs has a site of its own, as it has a line.
struct site {
    uint32_t sample; // one of them; certainly alive if any is
    uint32_t count;
    uint32_t inferred_count; // those that may be dead
};

struct census {
    struct {
        VECTOR_OF(struct site);
    } sites;
    uint32_t *site_of; // for each coroutine
};

void census_init(struct census *census, const struct snapshot *snapshot);
void census_deinit(struct census *census);

bool has_stackful(const struct snapshot *snapshot);
