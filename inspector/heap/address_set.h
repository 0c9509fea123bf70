// A set of aligned addresses that is small where they lie close together, as free blocks do.
#pragma once

#include "base/map.h"

enum {
    ADDRESS_SET_UNIT = 8,
    ADDRESS_SET_SPAN = 64 * ADDRESS_SET_UNIT, // of the bits in one of the map's entries
};

static inline uint64_t address_set_bit(uint64_t address)
{
    return UINT64_C(1) << (address % ADDRESS_SET_SPAN / ADDRESS_SET_UNIT);
}

static inline bool address_set_has(const struct map *set, uint64_t address)
{
    const struct map_entry *entry = map_find(set, address / ADDRESS_SET_SPAN);
    return entry && entry->number & address_set_bit(address);
}

// Whether it is new.
static inline bool address_set_add(struct map *set, uint64_t address)
{
    struct map_entry *entry = map_insert(set, address / ADDRESS_SET_SPAN);
    bool is_new = !(entry->number & address_set_bit(address));
    entry->number |= address_set_bit(address);
    return is_new;
}
