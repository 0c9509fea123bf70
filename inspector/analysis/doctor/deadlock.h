// What the search for deadlocks shares with its report. In the graph a coroutine's node is its
// index, and the threads' nodes follow.
#pragma once

#include "analysis/doctor/crash.h"
#include "analysis/doctor/wait_graph.h"

struct search {
    struct examination *examination;
    const struct snapshot *snapshot;
    struct wait_graph graph;
    struct wait_cycles cycles;
    struct wait_reader reader;
    struct map shapes_seen;
};

static inline const struct thread *thread_at(const struct search *search, uint32_t node)
{
    uint32_t count = search->snapshot->count;
    return node < count ? NULL
                        : &search->examination->inspection->target->threads.items[node - count];
}

static inline const struct thread_wait *thread_wait_at(const struct search *search, uint32_t node)
{
    return &search->examination->thread_waits[node - search->snapshot->count];
}

// Adds a finding for each cycle.
void report_deadlocks(struct search *search);
