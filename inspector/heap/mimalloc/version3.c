// Where does mimalloc 3 keep the record of a page? A page map leads to it. What has no entry there,
// but lies in one of the "arenas" that pages are cut from, is free.
#include "heap/mimalloc/page.h"
#include "heap/page_map.h"

enum {
    LEAF_BITS = 13,
    RECORD_SIZE = 72, // as far as it is read
    SMALLEST_ARENA = 32 * MIB,
    ARENA_ALIGNMENT_LIMIT = 512 * MIB,
    TRIED_PAGE_LIMIT = 4,
};

// Where the members of a page's record are. The counts have 16 bits.
static const struct layout {
    const char *version;
    uint8_t lists[3], used, capacity, reserved, block_size, start;
    uint8_t start_unit;  // if not 0, the start is a distance from the record, in 32 bits
    uint8_t root_offset; // in the map
} layouts[] = {
    {"3.0 to 3.3", {8, 24, 32}, 16, 18, 20, 40, 48},
    {"3.4", {8, 24, 32}, 16, 18, 20, 40, 48, WORD_SIZE},
    {"3.6", {16, 24, 64}, 40, 56, 58, 32, 48, 1, 80},
};

struct mimalloc {
    struct allocator base;
    const struct layout *layout;
    struct page_map map;
    uint64_t first_arena; // the address of the pointer to it; those to the others follow

    bool has_arenas;
    struct range_vector arenas;
    struct mi_free_blocks free_blocks;
};

static struct mimalloc *mimalloc_of(struct allocator *allocator)
{
    return CONTAINER_OF(allocator, struct mimalloc, base);
}

static bool read_page(const struct mimalloc *heap, uint64_t address, struct mi_page *out)
{
    const struct layout *layout = heap->layout;
    union {
        uint64_t words[RECORD_SIZE / WORD_SIZE];
        uint16_t counts[RECORD_SIZE / sizeof(uint16_t)];
    } record;
    if (!target_read(heap->base.target, address, &record, sizeof(record)))
        return false;
    uint64_t start = record.words[layout->start / WORD_SIZE];
    *out = (struct mi_page){
        layout->start_unit ? address + (uint64_t)(uint32_t)start * layout->start_unit : start,
        record.words[layout->block_size / WORD_SIZE],
        record.counts[layout->reserved / sizeof(uint16_t)],
        record.counts[layout->capacity / sizeof(uint16_t)],
        record.counts[layout->used / sizeof(uint16_t)],
    };
    for (size_t i = 0; i < COUNT_OF(out->lists); i++)
        out->lists[i] = record.words[layout->lists[i] / WORD_SIZE];
    return mi_page_is_sound(out);
}

// Version 3.0 leaves a freed page's entries in the map, and its record may outlast the reuse of its
// later slices. So a page with no block in use counts as none.
static bool read_run(struct allocator *allocator, uint64_t entry, struct range *out)
{
    struct mi_page page;
    if (!read_page(mimalloc_of(allocator), entry, &page) || page.used == 0)
        return false;
    *out = (struct range){align_down(page.start, SLICE_SIZE),
                          align_up(page.start + page.reserved * page.block_size, SLICE_SIZE)};
    return true;
}

// An arena's record lies at its start, and begins with the mapping that it was cut from.
static bool read_arena(struct target *target, uint64_t address, struct range *out)
{
    uint64_t mapping[2];
    if (address % SLICE_SIZE != 0 || !target_read(target, address, mapping, sizeof(mapping)) ||
        address - mapping[0] > ARENA_ALIGNMENT_LIMIT || mapping[1] < SMALLEST_ARENA ||
        mapping[1] % SLICE_SIZE != 0 || !target_region_at(target, mapping[0] + mapping[1] - 1))
        return false;
    *out = (struct range){address, mapping[0] + mapping[1]};
    return true;
}

static bool find_map(struct mimalloc *heap, const struct global_pointer_vector *globals)
{
    size_t tried = 0;
    // The first thread's heap is a global, and points to pages.
    for (size_t i = 0; i < globals->count && tried < TRIED_PAGE_LIMIT; i++) {
        uint64_t record = globals->items[i].value;
        struct mi_page page;
        if ((i > 0 && record == globals->items[i - 1].value) || !read_page(heap, record, &page) ||
            page.capacity == 0 || !mi_page_adds_up(heap->base.target, &page))
            continue;
        tried++;
        vector_each (global, globals) {
            heap->map = (struct page_map){global->value + heap->layout->root_offset,
                                          {SLICE_SHIFT, LEAF_BITS, 0, WORD_SIZE},
                                          read_run};
            if (page_map_entry(&heap->map, heap->base.target->reader, page.start) == record)
                return true;
        }
    }
    return false;
}

static struct allocator *find(struct allocator base, const struct global_pointer_vector *globals)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        struct mimalloc heap = {base, &layouts[i]};
        if (!find_map(&heap, globals))
            continue;
        heap.base.version = layouts[i].version;
        struct range arena;
        for (size_t j = 0; j < globals->count && !heap.first_arena; j++)
            if (read_arena(base.target, globals->items[j].value, &arena))
                heap.first_arena = globals->items[j].address;
        return memcpy(NEW(struct mimalloc), &heap, sizeof(heap));
    }
    return NULL;
}

static void forget(struct allocator *allocator)
{
    struct mimalloc *heap = mimalloc_of(allocator);
    page_map_forget(&heap->map);
    heap->has_arenas = false;
    vector_deinit(&heap->arenas);
    mi_free_blocks_deinit(&heap->free_blocks);
}

static bool is_in_arena(struct mimalloc *heap, uint64_t address)
{
    struct range arena;
    uint64_t record;
    for (uint64_t slot = heap->first_arena;
         !heap->has_arenas && target_read_word(heap->base.target, slot, &record) &&
         read_arena(heap->base.target, record, &arena);
         slot += WORD_SIZE)
        vector_push(&heap->arenas, arena);
    heap->has_arenas = true;
    vector_each (each, &heap->arenas)
        if (range_holds(*each, address))
            return true;
    return false;
}

// Whether a page that is in use may hold an address for which none was found. A freed page's entry
// leads to its old record, to a newer page's, or into the blocks of a page that starts earlier.
static bool has_unreadable_page(const struct mimalloc *heap, uint64_t address)
{
    struct reader *reader = heap->base.target->reader;
    uint64_t entry = page_map_entry(&heap->map, reader, address);
    struct mi_page page;
    return entry && !read_page(heap, entry, &page) &&
           (entry % SLICE_SIZE != 0 || page_map_entry(&heap->map, reader, entry) == entry);
}

static struct heap_block block_at(struct allocator *allocator, uint64_t address)
{
    struct mimalloc *heap = mimalloc_of(allocator);
    struct page_run run = page_map_run_at(&heap->map, allocator, address);
    struct mi_page page;
    if (run.entry && read_page(heap, run.entry, &page))
        return mi_block_at(allocator->target, &heap->free_blocks, &page, address);
    if (has_unreadable_page(heap, address) || !is_in_arena(heap, address))
        return (struct heap_block){HEAP_UNKNOWN};
    return (struct heap_block){HEAP_FREE, align_down(address, SLICE_SIZE), SLICE_SIZE};
}

const struct allocator_ops mimalloc3_allocator = {
    .name = "mimalloc",
    .prefixes = mi_prefixes,
    .find = find,
    .forget = forget,
    .block_at = block_at,
};
