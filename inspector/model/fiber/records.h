// The records in which Boost.Context saves registers. A stack holds stale ones too.
#pragma once

#include "model/fiber/fibers.h"

// Appends a sighting for each record in a stack whose chain of calls is sound. Only the parts that
// lie in `data`, which is sorted, are read.
void find_records(struct fibers *fibers, const struct range_vector *data, struct range stack,
                  struct sighting_vector *out);

// Of the sightings that share a base, keeps the one that the program still has a handle to.
// `stacks` are those that they were found in, sorted.
void keep_live_records(struct fibers *fibers, const struct range_vector *stacks,
                       struct sighting_vector *sightings);
