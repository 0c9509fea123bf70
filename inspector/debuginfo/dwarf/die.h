// The attributes of one entry, as libdwarf decodes them.
#pragma once

#include <dwarf.h>

#include "debuginfo/dwarf/unit.h"

enum {
    ATTRIBUTE_LIMIT = 40
};

struct die {
    unsigned tag;        // 0 if the entry cannot be read
    struct entry origin; // the last entry that was merged in; else the entry itself
    size_t count;
    struct attribute attributes[ATTRIBUTE_LIMIT];
};

bool die_read(struct entry entry, struct die *out);

// With what its abstract origin and its specification add.
bool die_read_merged(struct entry entry, struct die *out);

// Never NULL: an absent attribute has form 0.
const struct attribute *die_attribute(const struct die *die, unsigned name);

static inline bool die_has(const struct die *die, unsigned name)
{
    return die_attribute(die, name)->form != 0;
}

// A constant or a flag; 0 if it is absent or is something else.
uint64_t die_number(const struct die *die, unsigned name);

static inline const char *die_string(const struct die *die, unsigned name)
{
    return attribute_string(die_attribute(die, name));
}

const char *die_linkage_name(const struct die *die);

bool form_is_constant(unsigned form);
