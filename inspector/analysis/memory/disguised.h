// Where are the pointers that do not look like any: those in packed structs, and those that share a
// word with a counter or a tag? One pass over memory, at every byte.
#pragma once

#include "analysis/memory/pointer_scan.h"

// Appends each place whose six bytes are an address in one of the targets, other than plain words.
void find_disguised_pointers(struct target *target, const struct span_vector *targets,
                             struct source_vector *out);
