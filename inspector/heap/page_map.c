#include "heap/page_map.h"

enum {
    ADDRESS_BITS = 48,
    SEARCH_LIMIT = 1 << 18, // pages: a gigabyte of the smallest
    SHORT_SEARCH = 16,
    EMPTY_ROOT_TAIL = 512, // bytes; the stack lies further than this stands for above any heap
};

static uint64_t low_bits(uint64_t value, unsigned count)
{
    return value & ((UINT64_C(1) << count) - 1);
}

static uint64_t root_index(struct page_map_shape shape, uint64_t address)
{
    return address >> (shape.page_shift + shape.leaf_bits + shape.middle_bits);
}

static uint64_t leaf_for(const struct page_map *map, struct reader *reader, uint64_t address)
{
    struct page_map_shape shape = map->shape;
    uint64_t node,
        middle = low_bits(address >> (shape.page_shift + shape.leaf_bits), shape.middle_bits);
    if (address >> ADDRESS_BITS ||
        !reader_word(reader, map->root + root_index(shape, address) * WORD_SIZE, &node))
        return 0;
    return !node || !shape.middle_bits || reader_word(reader, node + middle * WORD_SIZE, &node)
               ? node
               : 0;
}

uint64_t page_map_entry(const struct page_map *map, struct reader *reader, uint64_t address)
{
    uint64_t index = low_bits(address >> map->shape.page_shift, map->shape.leaf_bits), entry;
    uint64_t leaf = leaf_for(map, reader, address);
    return leaf && reader_word(reader, leaf + index * map->shape.entry_size, &entry) ? entry : 0;
}

static void remember(struct page_map *map, struct page_run run)
{
    size_t place = count_up_to(map->far.items, map->far.count, sizeof(run), 0, run.range.start);
    vector_push(&map->far, run);
    memmove(&map->far.items[place + 1], &map->far.items[place],
            (map->far.count - 1 - place) * sizeof(run));
    map->far.items[place] = run;
}

struct page_run page_map_run_at(struct page_map *map, struct allocator *allocator, uint64_t address)
{
    if (range_holds(map->last.range, address))
        return map->last;
    const struct page_run *known = vector_floor(&map->far, range.start, address);
    if (known && address < known->range.end)
        return map->last = *known;
    const struct region *region = target_region_at(allocator->target, address);
    uint64_t page_size = UINT64_C(1) << map->shape.page_shift,
             page = align_down(address, page_size);
    // No run starts before the end of a known one, or before its mapping does.
    uint64_t lowest = max_u64(known ? known->range.end : 0, region ? region->start : page);
    struct page_run run = {{page, page + page_size}};
    uint64_t steps = 0, previous = 0;
    for (;; run.range.start = page -= page_size) {
        uint64_t entry = page_map_entry(map, allocator->target->reader, page);
        struct range range;
        if (entry && entry != previous && map->read_run(allocator, entry, &range) &&
            range_holds(range, page)) {
            if (address < range.end)
                run = (struct page_run){range, entry};
            else
                run.range.start = range.end;
            break;
        }
        previous = entry;
        if (page <= lowest || ++steps == SEARCH_LIMIT)
            break;
    }
    if (steps > SHORT_SEARCH)
        remember(map, run);
    return map->last = run;
}

void page_map_forget(struct page_map *map)
{
    map->last = (struct page_run){0};
    vector_deinit(&map->far);
}

bool may_end_root(const struct global_pointer_vector *globals, const struct global_pointer *global)
{
    return global == vector_last(globals) || global[1].address - global->address > EMPTY_ROOT_TAIL;
}

void page_map_place_root(struct page_map *map, uint64_t entry_address, uint64_t address)
{
    map->root = entry_address - root_index(map->shape, address) * WORD_SIZE;
}
