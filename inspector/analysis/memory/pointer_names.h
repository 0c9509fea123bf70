// What does the program call the pointers on a path? From a variable that holds the first, types
// lead through members, smart pointers and containers, as far as they can.
#pragma once

#include "analysis/memory/heap_graph.h"

// Appends the expression, as in `.sessions["ann"]->task`, for as many of the pointers as it can,
// and returns how many that is: at least one. The first must lie in the object. `is_left_over` is
// set if they lead through a container, but not through any of its elements.
size_t name_pointers(const struct value_context *values, struct object object,
                     const struct pointer *pointers, size_t count, struct text *out,
                     bool *is_left_over);

// Whether an object lies in memory, around an address.
bool object_holds(struct object object, uint64_t address);
