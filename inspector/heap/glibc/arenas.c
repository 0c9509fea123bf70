// Finds malloc's arenas by their shape, since libc's own symbols are usually stripped.
#include "heap/allocator.h"
#include "heap/glibc/records.h"

enum {
    // A thread's heap is aligned to its greatest size: 64 MiB, or else four huge pages.
    LEAST_HEAP_SHIFT = 20,
    GREATEST_HEAP_SHIFT = 32,
    ARENA_LIMIT = 8192,
    EXTENT_LIMIT = 1 << 16,
    ARENA_NOT_CONTIGUOUS = 2, // in the flags, which follow the arena's lock
};

// What starts each heap of a thread's arena.
struct heap_info {
    uint64_t arena, previous, size;
};

// Whether `next` leads round to this arena, if `top` is `top_offset` bytes into each.
static bool follow_ring(struct target *target, uint64_t main_top, uint64_t top_offset,
                        struct address_vector *arenas)
{
    arenas->count = 0;
    for (uint64_t top = main_top; arenas->count < ARENA_LIMIT;) {
        vector_push(arenas, top);
        uint64_t next;
        struct heap_info info;
        if (!target_read_word(target, top + ARENA_NEXT, &next))
            break;
        top = next + top_offset;
        if (top == main_top)
            return true;
        if (!target_read(target, align_down(next, PAGE_BYTES), &info, sizeof(info)) ||
            info.arena != next)
            break;
    }
    arenas->count = 0;
    return false;
}

// The last bin is never used, and an empty bin points to itself.
static bool search_range(struct target *target, struct range range, struct main_arena *out)
{
    static const uint64_t top_offsets[] = {96, 88, 8}; // since 2.27; before; with no fast bins
    const uint64_t last_bin = ARENA_BINS + (ARENA_BIN_COUNT - 1) * 2 * WORD_SIZE;
    SCOPED(vector_deinit) struct address_vector arenas = {0};
    uint64_t links[2];
    for (uint64_t at = range.start; at < range.end && target_read(target, at, links, sizeof(links));
         at += WORD_SIZE) {
        if (links[0] != at - CHUNK_HEADER || links[1] != links[0])
            continue;
        for (size_t i = 0; i < COUNT_OF(top_offsets); i++) {
            *out = (struct main_arena){at - last_bin, top_offsets[i]};
            if (follow_ring(target, out->top, out->top_offset, &arenas))
                return true;
        }
    }
    return false;
}

bool find_main_arena(struct target *target, const struct module *module, struct main_arena *out)
{
    SCOPED(vector_deinit) struct range_vector data = {0};
    module_data_ranges(target, module, &data);
    uint64_t size;
    // Since 2.42 the arena is set up even in a program that has replaced malloc.
    vector_each (range, &data)
        if (search_range(target, *range, out))
            return target_read_word(target, out->top + ARENA_SYSTEM_MEMORY, &size) && size != 0;
    return false;
}

static void add_extent(struct malloc_records *records, struct heap_extent extent)
{
    extent.start = align_up(extent.start, CHUNK_ALIGNMENT);
    if (extent.start <= extent.top && extent.top <= extent.end)
        vector_push(&records->extents, extent);
}

static void add_main_extent(struct malloc_records *records, struct target *target, uint64_t arena,
                            uint64_t top_offset)
{
    uint64_t top, size;
    uint32_t flags;
    struct chunk_header header;
    if (!target_read_word(target, arena, &top) ||
        !target_read_word(target, arena + ARENA_SYSTEM_MEMORY, &size) ||
        !target_read(target, arena - top_offset + sizeof(int), &flags, sizeof(flags)) ||
        !target_read(target, top, &header, sizeof(header)))
        return;
    if (flags & ARENA_NOT_CONTIGUOUS) {
        records->scattered_top = (struct range){top, top + chunk_size(header)};
        return;
    }
    const struct region *region = target_region_at(target, top);
    if (!region)
        return;
    uint64_t end = top + chunk_size(header);
    // An overflow of the last block smashes the top's size. The mapping ends at the same place.
    if (end <= top || end - size > top || !target_region_at(target, end - 1) ||
        !target_region_at(target, end - size) || end % PAGE_BYTES != 0)
        end = region->end;
    if (size <= end && target_region_at(target, end - size))
        add_extent(records, (struct heap_extent){end - size, top, end});
}

// The heap that holds an address, or 0.
static uint64_t heap_around(struct target *target, uint64_t address, uint64_t arena)
{
    struct heap_info info;
    for (unsigned shift = GREATEST_HEAP_SHIFT; shift >= LEAST_HEAP_SHIFT; shift--) {
        uint64_t heap = align_down(address, UINT64_C(1) << shift);
        if (target_read(target, heap, &info, sizeof(info)) && info.arena == arena &&
            address - heap < info.size)
            return heap;
    }
    return 0;
}

static void add_thread_extents(struct malloc_records *records, struct target *target,
                               uint64_t arena, uint64_t top_offset)
{
    uint64_t first_heap = align_down(arena, PAGE_BYTES), top;
    uint64_t info_size = arena - top_offset - first_heap;
    if (!target_read_word(target, arena, &top))
        return;
    SCOPED(map_deinit) struct map seen = {0};
    struct heap_info info;
    for (uint64_t heap = heap_around(target, top, arena - top_offset);
         records->extents.count < EXTENT_LIMIT && map_add(&seen, heap) &&
         target_read(target, heap, &info, sizeof(info)) && info.arena == arena - top_offset &&
         info.size <= UINT64_C(1) << GREATEST_HEAP_SHIFT;
         heap = info.previous) {
        uint64_t end = heap + info.size;
        add_extent(records, (struct heap_extent){
                                .start = heap == first_heap ? arena + ARENA_END : heap + info_size,
                                // A full heap ends with a bare header.
                                .top = seen.count == 1 ? top : end - CHUNK_HEADER,
                                .end = end,
                                .in_thread_arena = true,
                            });
    }
}

void malloc_records_init(struct malloc_records *records, struct target *target,
                         struct main_arena main)
{
    *records = (struct malloc_records){0};
    uint64_t top_offset = main.top_offset;
    follow_ring(target, main.top, top_offset, &records->arenas);
    for (size_t i = 0; i < records->arenas.count; i++)
        (i == 0 ? add_main_extent : add_thread_extents)(records, target, records->arenas.items[i],
                                                        top_offset);
    vector_sort(&records->extents, compare_leading_u64);
}

void malloc_records_deinit(struct malloc_records *records)
{
    vector_deinit(&records->arenas);
    vector_deinit(&records->extents);
}

const struct heap_extent *malloc_extent_at(const struct malloc_records *records, uint64_t address)
{
    const struct heap_extent *extent = vector_floor(&records->extents, start, address);
    return extent && address < extent->end ? extent : NULL;
}

const struct heap_extent *malloc_memory_at(const struct malloc_records *records,
                                           const struct target *target, uint64_t address,
                                           struct heap_extent *scratch)
{
    const struct heap_extent *extent = malloc_extent_at(records, address);
    struct range top = records->scattered_top;
    const struct region *region = extent || !top.end ? NULL : target_region_at(target, address);
    if (!region || !region->writable || (region->path && target_module_at(target, address)))
        return extent;
    *scratch = (struct heap_extent){region->start, region->end, region->end, .is_scattered = true};
    if (top.start >= region->start && top.start < region->end && address < top.end) {
        scratch->top = top.start;
        scratch->end = top.end;
    }
    return scratch;
}

uint64_t malloc_chunk_size(const struct malloc_records *records, struct target *target,
                           uint64_t chunk)
{
    struct heap_extent scratch;
    struct chunk_header header;
    return chunk % CHUNK_ALIGNMENT == 0 && malloc_memory_at(records, target, chunk, &scratch) &&
                   target_read(target, chunk, &header, sizeof(header))
               ? chunk_size(header)
               : 0;
}

void find_binned_chunks(const struct malloc_records *records, struct target *target,
                        struct range_vector *out)
{
    SCOPED(map_deinit) struct map seen = {0};
    vector_each (arena, &records->arenas) {
        for (uint64_t bin = 0; bin < ARENA_BIN_COUNT; bin++) {
            uint64_t slot = *arena + ARENA_BINS + bin * 2 * WORD_SIZE, chunk, size;
            while (target_read_word(target, slot, &chunk) &&
                   (size = malloc_chunk_size(records, target, chunk)) && map_add(&seen, chunk)) {
                const struct heap_extent *extent = malloc_extent_at(records, chunk);
                if (extent && size <= extent->end - chunk)
                    vector_push(out, (struct range){chunk, chunk + size});
                slot = chunk + CHUNK_HEADER;
            }
        }
    }
    vector_sort(out, compare_leading_u64);
}
