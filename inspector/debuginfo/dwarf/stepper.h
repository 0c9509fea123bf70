// Steps over DWARF entries without decoding them, many times faster than libdwarf can.
// This only finds entries: libdwarf reads those that matter.
#pragma once

#include "debuginfo/dwarf/unit.h"

struct raw_entry {
    uint32_t offset;
    uint16_t tag; // 0 at the end of a list of children
    bool has_children;
    bool has_code;       // it has addresses
    bool is_declaration; // or a stand-in for a type in another unit
    // For stepper_attributes().
    const uint8_t *values;
    uint32_t first_form, form_count;
};

struct stepper {
    struct unit *unit;
    struct abbreviations *table;
    struct cursor cursor;
};

struct stepper stepper_at(struct unit *unit, uint32_t offset);

// False at the end of the unit, or at damage.
bool stepper_next(struct stepper *stepper, struct raw_entry *out);

// Fills in each of `attributes` whose name the entry has. Strings, but for those written in place,
// and indexed addresses are left as numbers.
void stepper_attributes(const struct stepper *stepper, const struct raw_entry *entry,
                        struct attribute *attributes, size_t count);

// The same for one entry. Returns its tag, or 0.
unsigned entry_peek(struct entry entry, struct attribute *attributes, size_t count);

const char *entry_name(struct entry entry); // NULL if it has none of its own

struct children {
    struct entry entry;
    unsigned tag;
    struct stepper stepper;
    struct raw_entry last;
};

// Declares `child`, whose `entry` and `tag` are those of each child in turn.
#define children_each(child, parent)                                                               \
    for (struct children(child) = children_of(parent); children_next(&(child));)
struct children children_of(struct entry parent);
bool children_next(struct children *children);

void abbreviations_destroy(struct abbreviations *table);
