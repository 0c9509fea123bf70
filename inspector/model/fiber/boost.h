// The libraries built on Boost.Context leave a fiber suspended in their own code before the user's
// function starts, and again after it ends.
#pragma once

#include "model/fiber/fibers.h"

// Amends the state of a sighting in a record, whose bounds are known.
void boost_judge(struct fibers *fibers, struct sighting *sighting);

// Whether it is Boost.Fiber's scheduler, which is a fiber but not the user's.
bool boost_is_scheduler(struct fibers *fibers, const struct sighting *sighting);
