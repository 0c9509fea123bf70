// A hash map from any 64-bit key to a number or a pointer. Start from {0}. It owns no pointee.
// Many threads may look things up while none inserts.
#pragma once

#include "base/macros.h"

struct map_entry {
    uint64_t key;
    union {
        uint64_t number;
        void *pointer;
    };
    bool used;
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

void map_deinit(struct map *map);

// Adds a zero value if the key is new. Entries are valid until the next insertion.
__attribute__((returns_nonnull)) struct map_entry *map_insert(struct map *map, uint64_t key);

static inline uint64_t hash_scramble(uint64_t value)
{
    unsigned __int128 product = (unsigned __int128)value * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// Both may be plain numbers or addresses. The first is scrambled before they meet, since many pairs
// of nearby addresses have the same XOR.
static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    return hash_scramble(hash_scramble(hash) ^ value);
}

uint64_t hash_string(const char *string); // accepts NULL

// The key's entry, or the unused one where it would go. The map must have a capacity.
static inline struct map_entry *map_probe(const struct map *map, uint64_t key)
{
    size_t slot = hash_scramble(key) & (map->capacity - 1);
    while (map->entries[slot].used && map->entries[slot].key != key)
        slot = (slot + 1) & (map->capacity - 1);
    return &map->entries[slot];
}

static inline struct map_entry *map_find(const struct map *map, uint64_t key)
{
    struct map_entry *entry = map->count > 0 ? map_probe(map, key) : NULL;
    return entry && entry->used ? entry : NULL;
}

// The key's pointer, or NULL.
static inline void *map_get(const struct map *map, uint64_t key)
{
    struct map_entry *entry = map_find(map, key);
    return entry ? entry->pointer : NULL;
}

// Whether the key is new; it is in the map afterwards. For use as a set.
static inline bool map_add(struct map *map, uint64_t key)
{
    size_t before = map->count;
    map_insert(map, key);
    return map->count > before;
}

// Declares `entry` as a pointer to each in turn, in no particular order.
#define map_each(entry, map)                                                                       \
    for (struct map_entry * (entry) = map_next(map, NULL); (entry); (entry) = map_next(map, entry))
struct map_entry *map_next(const struct map *map, struct map_entry *previous);
