// Range lists and location lists. What a linker discarded is left out; addresses are the target's.
#pragma once

#include "debuginfo/dwarf/unit.h"

// Turns a range in the file into one in the target. False if it lies outside the module's code:
// linkers leave the ranges of discarded functions at 0, at 1 or at the highest addresses.
bool image_place_code(struct image *image, struct range *range);

// Appends what DW_AT_low_pc and DW_AT_high_pc, or DW_AT_ranges, cover. Empty ranges are kept.
void ranges_read(const struct attribute *low, const struct attribute *high,
                 const struct attribute *list, struct range_vector *out);

struct list_reader {
    struct range range;       // of the current item
    struct cursor expression; // the same, in a location list

    struct unit *unit;
    struct cursor cursor;
    uint64_t base;
    bool has_expressions, base_is_discarded;
};

struct list_reader location_list_open(const struct attribute *list);
bool list_reader_next(struct list_reader *reader);
