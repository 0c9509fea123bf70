// libdwarf, with a handle for each unit. Given a whole file it reads the head of every unit before
// the one that is wanted, and of every list, so each handle is shown one unit and no lists.
// Call these, and libdwarf, inside an ACTIVITY.
#pragma once

#include <libdwarf.h>

#include "debuginfo/dwarf/unit.h"

// libdwarf 20210528 takes an index of three bytes for one of two, and so misreads the rest of its
// entry too. It is therefore shown an index of two bytes, and then an attribute with the third.
// Newer versions refuse an entry that repeats an attribute, so each takes another of these numbers,
// which no compiler uses.
enum {
    AT_THIRD_BYTE = 0x3d00,
    THIRD_BYTE_NUMBERS = 0x80,
};

struct library_handle {
    Dwarf_Debug debug; // NULL if libdwarf refused the sections
};

// The unit's own, which it keeps.
struct library_handle *library_unit(struct unit *unit);

// For a line table alone, whose bytes must outlive it. `root` is that of a unit that has the table.
struct library_handle *library_line_table(struct unit *unit, struct cursor table, Dwarf_Die *root);

// For a .debug_frame alone, likewise.
struct library_handle *library_frames(struct cursor section);

void library_close(struct library_handle *handle);

// NULL if it cannot be read. Release it with dwarf_dealloc_die().
Dwarf_Die library_die(struct entry entry);

// Whether a call succeeded. An error is warned of.
bool library_check(struct unit *unit, int status);
