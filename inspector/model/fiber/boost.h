// What the functions on a stack tell of a fiber of Boost's: has it started, or ended?
#pragma once

#include "model/fiber/fibers.h"

struct verdict boost_judge(struct fibers *fibers, const struct candidate *fiber);
