// What does musl's malloc, from 1.2.1 on, say of an address? Blocks lie in "groups" of up to 32
// slots. A group starts with a pointer to its record, which points back and has the free slots as
// bits. A small group lies in a slot of a larger one, or in the unused end of a library's data.
#include "heap/allocator.h"

enum {
    UNIT = 16, // the alignment of everything, and the size of a group's header
    SLOT_HEADER = 4,
    AREA_SIZE = 4 * KIB, // records lie in such areas, which each start with a secret
    AREA_HEADER = 24,
    MAPPING_UNIT = 4 * KIB,
    GROUP_LIMIT = 4 * MIB, // but for one that is a single large block
    SEARCH_LIMIT = 256 * MIB,
    CONTEXT_WORDS = 9, // from the secret up to the pointer to the first area, at most
};

struct record {
    uint64_t previous, next, group;
    uint32_t available, freed;
    uint64_t last_slot : 5, is_freeable : 1, size_class : 6, mapped_pages : 52;
};

struct group {
    struct range range;
    uint64_t stride;
    uint32_t free_slots;
};

struct musl {
    struct allocator base;
    uint64_t secret;
    struct range searched; // by the last search, with no other group in it
    struct group found;    // the group that it ended at; empty if none
};

static struct musl *musl_of(const struct allocator *allocator)
{
    return CONTAINER_OF(allocator, struct musl, base);
}

// In units. Up to 128 bytes there is a class for each unit, then there are four for each doubling.
// From 256 bytes on they are a little smaller, so that a group fits a slot that is a power of two.
static uint64_t class_units(unsigned class)
{
    static const uint16_t units[] = {
        1,   2,   3,   4,    5,    6,    7,    8,    9,    10,   12,   15,   18,   20,   25,   31,
        36,  42,  50,  63,   72,   84,   102,  127,  146,  170,  204,  255,  292,  340,  409,  511,
        584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340, 2730, 3276, 4095, 4680, 5460, 6552, 8191,
    };
    return class < COUNT_OF(units) ? units[class] : 0;
}

static bool is_record(const struct musl *heap, struct reader *reader, uint64_t address)
{
    uint64_t secret;
    return address % AREA_SIZE >= AREA_HEADER &&
           (address % AREA_SIZE - AREA_HEADER) % sizeof(struct record) == 0 &&
           target_region_at(heap->base.target, address) &&
           reader_word(reader, align_down(address, AREA_SIZE), &secret) && secret == heap->secret;
}

static bool read_group(const struct musl *heap, uint64_t start, struct group *out)
{
    struct target *target = heap->base.target;
    uint64_t address;
    struct record record;
    if (!target_read_word(target, start, &address) || !is_record(heap, target->reader, address) ||
        !target_read(target, address, &record, sizeof(record)) || record.group != start)
        return false;
    uint64_t stride = record.last_slot == 0 && record.mapped_pages
                          ? (uint64_t)record.mapped_pages * MAPPING_UNIT - UNIT
                          : class_units(record.size_class) * UNIT;
    *out = (struct group){{start + UNIT, start + UNIT + stride * (record.last_slot + 1)},
                          stride,
                          record.available | record.freed};
    return stride != 0;
}

// The allocator's globals start with the secret, and soon point to the first area.
static struct allocator *find(struct allocator base, const struct global_pointer_vector *globals)
{
    (void)globals;
    SCOPED(vector_deinit) struct range_vector data = {0};
    module_data_ranges(base.target, base.module, &data);
    uint64_t areas[2], secret, word;
    vector_each (range, &data) {
        for (uint64_t at = range->start;
             at < range->end && target_read(base.target, at, areas, sizeof(areas));
             at += WORD_SIZE) {
            if (!areas[0] || !areas[1] || (areas[0] | areas[1]) % AREA_SIZE != 0 ||
                !target_read_word(base.target, areas[0], &secret) || secret >> 48 == 0 ||
                !target_read_word(base.target, areas[1], &word) || word != secret)
                continue;
            for (uint64_t back = 1; back <= CONTEXT_WORDS; back++)
                if (target_read_word(base.target, at - back * WORD_SIZE, &word) && word == secret)
                    return memcpy(NEW(struct musl), &(struct musl){base, secret},
                                  sizeof(struct musl));
        }
    }
    return NULL;
}

static void forget(struct allocator *allocator)
{
    musl_of(allocator)->searched = (struct range){0};
}

// The innermost group that holds an address is the nearest one before it that reaches so far.
static const struct group *group_at(struct musl *heap, uint64_t address)
{
    const struct region *region = target_region_at(heap->base.target, address);
    if (!region || !region->writable || libc_stack_owner(heap->base.libc, address))
        return NULL;
    uint64_t first = align_down(address, UNIT), at = first, clear_end = first + UNIT;
    struct group group = {0};
    // A group in a library's data may start in the mapping before.
    uint64_t lowest =
        region->start - (target_module_at(heap->base.target, address) ? AREA_SIZE : 0);
    for (; at >= lowest && first - at < SEARCH_LIMIT;
         at = first - at < GROUP_LIMIT ? at - UNIT : align_down(at - 1, MAPPING_UNIT)) {
        bool is_group = read_group(heap, at, &group);
        if (is_group && range_holds(group.range, address))
            break;
        clear_end = is_group ? at : clear_end;
        group = (struct group){0};
        // The last search went on from here, and so would this one.
        if (range_holds(heap->searched, at) &&
            (heap->found.stride == 0 || range_holds(heap->found.range, address))) {
            group = heap->found;
            clear_end = at < clear_end ? clear_end : heap->searched.end;
            at = heap->searched.start;
            break;
        }
    }
    heap->searched = (struct range){at, clear_end};
    heap->found = group;
    return group.stride ? &heap->found : NULL;
}

// What lies before a block, and before the start of a slot whose block lies further in.
struct slot_header {
    uint8_t has_long_offset;
    uint8_t index : 5, unused_bytes : 3; // after the block
    uint16_t offset;                     // in units
};

enum {
    UNUSED_BYTES_AT_END = 5, // their number is in the slot's last word
    SLOT_HOLDS_GROUP = 6,
    BLOCK_IS_FURTHER_IN = 7,
};

static struct heap_block block_at(struct allocator *allocator, uint64_t address)
{
    struct target *target = allocator->target;
    const struct group *group = group_at(musl_of(allocator), address);
    if (!group)
        return (struct heap_block){HEAP_UNKNOWN};
    uint64_t index = (address - group->range.start) / group->stride;
    uint64_t start = group->range.start + index * group->stride;
    uint64_t end = start + group->stride - SLOT_HEADER;
    struct heap_block unused = {HEAP_FREE, start, group->stride};
    struct slot_header header;
    if (group->free_slots >> index & 1)
        return unused;
    if (!target_read(target, start - SLOT_HEADER, &header, sizeof(header)))
        return (struct heap_block){HEAP_UNKNOWN};
    if (header.unused_bytes == BLOCK_IS_FURTHER_IN) {
        start += (uint64_t)header.offset * UNIT;
        if (!target_read(target, start - SLOT_HEADER, &header, sizeof(header)))
            return (struct heap_block){HEAP_UNKNOWN};
    }
    uint32_t spare = header.unused_bytes;
    if (spare == SLOT_HOLDS_GROUP)
        return (struct heap_block){HEAP_FREE, align_down(address, WORD_SIZE), WORD_SIZE};
    if (header.index != index || start > end || spare > UNUSED_BYTES_AT_END ||
        (spare == UNUSED_BYTES_AT_END &&
         !target_read(target, end - sizeof(spare), &spare, sizeof(spare))) ||
        spare > end - start)
        return (struct heap_block){HEAP_UNKNOWN};
    // Each use of a slot starts further in, so what lies before the block is left from earlier
    // ones.
    if (address < start)
        return (struct heap_block){HEAP_FREE, unused.start, start - unused.start};
    return (struct heap_block){HEAP_ALLOCATED, start, end - spare - start};
}

const struct allocator_ops musl_allocator = {
    .name = "musl's malloc",
    .leaves_freed_blocks_whole = true,
    .find = find,
    .forget = forget,
    .block_at = block_at,
};
