// libdwarf, with a handle for each unit. Given a whole file it reads the head of every unit before
// the one that is wanted, and of every list, so each handle is shown one unit and no lists.
#pragma once

#include <libdwarf.h>

#include "debuginfo/unit.h"

// NULL if libdwarf refuses the unit. Call this, and libdwarf, inside an ACTIVITY.
Dwarf_Debug library_open(struct unit *unit);
void library_close(struct unit *unit);

// NULL if it cannot be read. Release it with dwarf_dealloc_die().
Dwarf_Die library_die(struct entry entry);

// Whether a call succeeded. An error is warned of.
bool library_check(struct unit *unit, int status);
