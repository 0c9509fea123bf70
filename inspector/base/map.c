#include "base/map.h"

#include "base/alloc.h"

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

static void grow(struct map *map)
{
    struct map larger = {.count = map->count, .capacity = max_u64(map->capacity * 2, 16)};
    larger.entries = must_allocate(larger.capacity, sizeof(*larger.entries));
    map_each (entry, map)
        *map_probe(&larger, entry->key) = *entry;
    free(map->entries);
    *map = larger;
}

struct map_entry *map_insert(struct map *map, uint64_t key)
{
    if ((map->count + 1) * 3 > map->capacity * 2)
        grow(map);
    struct map_entry *entry = map_probe(map, key);
    if (!entry->used) {
        *entry = (struct map_entry){.key = key, .used = true};
        map->count++;
    }
    return entry;
}

struct map_entry *map_next(const struct map *map, struct map_entry *previous)
{
    for (size_t i = previous ? (size_t)(previous - map->entries) + 1 : 0; i < map->capacity; i++)
        if (map->entries[i].used)
            return &map->entries[i];
    return NULL;
}

uint64_t hash_string(const char *string)
{
    uint64_t hash = string != NULL;
    for (; string && *string; string++)
        hash = hash_scramble(hash ^ (unsigned char)*string);
    return hash;
}
