// The objects that a coroutine's code calls member functions on, for when DWARF has lost them.
#pragma once

#include "model/cxx/body.h"

struct slot_vector {
    VECTOR_OF(struct cxx_slot);
};

// Each place in the frame that is `this` in a call, once for each type.
void objects_find(struct body *body, struct slot_vector *out);

// The first step that writes to an object or hands out its address, on a line or, with 0, on any.
// NO_STEP if there is none.
uint32_t object_first_touch(struct part *part, struct cxx_slot object, int line);
