// A unit's line table. libdwarf reads each sequence on first use. A split unit uses its skeleton's.
#pragma once

#include "debuginfo/dwarf/die.h"

void line_table_destroy(struct line_table *table);

// The rows that cover a range, and their count.
size_t unit_lines_in(struct unit *unit, struct range range, const struct line_row **out);

// The rows of the whole table, a sequence at a time, from index 0. False after the last.
bool unit_sequence(struct unit *unit, size_t index, const struct line_row **rows, size_t *count);

struct source_place die_declared_place(const struct die *die);
struct source_place die_call_place(const struct die *die);
