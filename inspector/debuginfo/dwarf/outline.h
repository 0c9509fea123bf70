// What DWARF gives no way to look up in a unit: which function holds an address, and which entry
// holds another. The unit is stepped through only as far as the answer.
#pragma once

#include "debuginfo/dwarf/unit.h"

void outline_destroy(struct outline *outline);

struct entry outline_function_at(struct unit *unit, uint64_t pc);

// The offsets of all that do, which are many if a linker folded them. Returns their count.
size_t outline_functions_at(struct unit *unit, uint64_t pc, uint64_t offsets[FOLDED_LIMIT]);

// The nearest namespace, type or function around an entry; none at the top of its unit.
struct entry outline_parent(struct entry entry);

// Appends what a stepped through entry covers.
struct stepper;
struct raw_entry;
void stepper_ranges(const struct stepper *stepper, const struct raw_entry *entry,
                    struct range_vector *out);
