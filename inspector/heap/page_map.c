#include "heap/page_map.h"

enum {
    ADDRESS_BITS = 48,
    SEARCH_LIMIT = 1 << 18, // pages: a gigabyte of the smallest
    SHORT_SEARCH = 16,
    EMPTY_ROOT_TAIL = 512, // bytes; the stack lies further than this stands for above any heap
};

uint64_t page_map_entry(const struct page_map *map, struct reader *reader, uint64_t address)
{
    uint64_t page = address >> map->page_shift, leaf, entry;
    return address >> ADDRESS_BITS == 0 &&
                   reader_word(reader, map->root + (page >> map->leaf_bits) * WORD_SIZE, &leaf) &&
                   leaf &&
                   reader_word(reader, leaf + page % (UINT64_C(1) << map->leaf_bits) * WORD_SIZE,
                               &entry)
               ? entry
               : 0;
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
    uint64_t page_size = UINT64_C(1) << map->page_shift, page = align_down(address, page_size);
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
    map->root = entry_address - (address >> map->page_shift >> map->leaf_bits) * WORD_SIZE;
}
