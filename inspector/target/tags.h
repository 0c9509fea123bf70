// Which words are pointers with a tag in their top byte? On AArch64 an allocator or the program may
// put one in any pointer. The tags are taken off as memory is read, so that pointers to one place
// are equal everywhere else in the inspector.
#pragma once

#include "target/target.h"

// Takes the tag off each aligned word that then points into writable memory. From any thread.
void strip_tags(struct target *target, uint64_t address, void *bytes, size_t size);

// The same for the threads' registers.
void strip_register_tags(struct target *target);
