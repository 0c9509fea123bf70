// Where does mimalloc 2 keep the record of a page? Memory comes in aligned "segments", each of
// which starts with a table that has a record for each of its slices.
#include "heap/address_set.h"
#include "heap/mimalloc/page.h"

enum {
    FEWEST_SLICES = 512, // in a segment; before 2.0.8 there are twice as many
    HEADER_LIMIT = 1024, // before the table
    HEADER_SLICE_LIMIT = 2,
    DELAYED_LIST_LIMIT = 1 << 20,
};

// What comes just before the table.
struct segment_tail {
    uint64_t slice_count, header_slices;
    uint32_t kind, padding;
    uint64_t table_length, thread;
};

struct slice {
    uint32_t count;  // of the slices of the page or free run that it starts; else 0
    uint32_t offset; // in bytes, back to the record of the slice that does
    uint16_t flags, capacity, reserved, more_flags;
    uint64_t free;
    union {
        struct {
            uint32_t used, block_size;
            uint64_t local_free, thread_free, heap;
        } old;
        struct {
            uint64_t local_free;
            uint16_t used;
            uint64_t block_size, start, thread_free, heap;
        } new;
    };
};

// Before 2.1.4 a page does not record where its blocks start: small ones come after a gap.
static const struct layout {
    const char *version;
    uint64_t slice_size;    // of a record
    uint64_t delayed_frees; // in a heap: the list of blocks that others have freed in full pages
    enum {
        RECORDED_START,
        FIXED_GAP,
        GAP_OF_BLOCKS
    } start;
    uint64_t gap;
} layouts[] = {
    {"2.1.4 or later", 96, 8, RECORDED_START}, {"2.1", 80, 2840, GAP_OF_BLOCKS},
    {"2.0.9", 80, 2840, FIXED_GAP, 384},       {"2.0", 80, 2840, FIXED_GAP, 128},
    {"2.0", 80, 2840, FIXED_GAP, 0},
};

struct mimalloc {
    struct allocator base;
    const struct layout *layout;
    uint64_t segment_size, table_offset;

    struct range last_run; // of slices: a page, or else free
    bool is_last_a_page;
    struct mi_page last_page;
    struct map read_heaps, delayed;
    struct mi_free_blocks free_blocks;
};

static struct mimalloc *mimalloc_of(const struct allocator *allocator)
{
    return CONTAINER_OF(allocator, struct mimalloc, base);
}

static bool read_segment(const struct mimalloc *heap, struct reader *reader, uint64_t segment,
                         struct segment_tail *out)
{
    uint32_t first_count;
    return reader_read(reader, segment + heap->table_offset - sizeof(*out), out, sizeof(*out)) &&
           reader_read(reader, segment + heap->table_offset, &first_count, sizeof(first_count)) &&
           out->header_slices >= 1 && out->header_slices <= HEADER_SLICE_LIMIT && out->kind <= 1 &&
           first_count == out->header_slices && out->slice_count > out->header_slices &&
           out->table_length == min_u64(out->slice_count, heap->segment_size / SLICE_SIZE);
}

static bool read_slice(const struct mimalloc *heap, uint64_t segment, uint64_t index,
                       struct slice *out)
{
    return target_read(heap->base.target,
                       segment + heap->table_offset + index * heap->layout->slice_size, out,
                       sizeof(*out));
}

static uint64_t gap_before_blocks(const struct layout *layout, uint64_t size)
{
    if (layout->start == FIXED_GAP)
        return size <= 1024 ? layout->gap : 0;
    return size <= 64 ? 3 * size : size <= 512 ? size : 0;
}

// False unless the slices are a page that is in use. `owner` is the heap that it belongs to, or 0.
static bool read_page(const struct mimalloc *heap, struct range run, const struct slice *slice,
                      struct mi_page *out, uint64_t *owner)
{
    *out = (struct mi_page){.reserved = slice->reserved, .capacity = slice->capacity};
    out->lists[0] = slice->free;
    if (heap->layout->start == RECORDED_START) {
        out->start = slice->new.start;
        out->block_size = slice->new.block_size;
        out->used = slice->new.used;
        out->lists[1] = slice->new.local_free;
        out->lists[2] = slice->new.thread_free;
        *owner = slice->new.heap;
    } else {
        // The size of a huge block does not fit its member.
        out->block_size = slice->old.block_size >> 31 ? run.end - run.start : slice->old.block_size;
        out->start = run.start + gap_before_blocks(heap->layout, out->block_size);
        out->used = slice->old.used;
        out->lists[1] = slice->old.local_free;
        out->lists[2] = slice->old.thread_free;
        *owner = slice->old.heap;
    }
    return slice->offset == 0 && range_holds(run, out->start) && mi_page_is_sound(out) &&
           out->reserved == (run.end - out->start) / out->block_size;
}

static struct range run_of(uint64_t segment, uint64_t index, const struct slice *slice)
{
    return (struct range){segment + index * SLICE_SIZE,
                          segment + (index + slice->count) * SLICE_SIZE};
}

static bool find_table(struct mimalloc *heap, uint64_t record)
{
    struct segment_tail tail;
    for (uint64_t slices = FEWEST_SLICES; slices <= 2 * FEWEST_SLICES; slices *= 2) {
        heap->segment_size = slices * SLICE_SIZE;
        uint64_t segment = align_down(record, heap->segment_size);
        if (record - segment >= HEADER_SLICE_LIMIT * SLICE_SIZE)
            return false;
        for (heap->table_offset = sizeof(tail); heap->table_offset < HEADER_LIMIT;
             heap->table_offset += WORD_SIZE)
            if (read_segment(heap, heap->base.target->reader, segment, &tail))
                return true;
    }
    return false;
}

// The first thread's heap is a global, and points to pages. Returns how many of them add up.
static size_t count_pages(const struct mimalloc *heap, const struct global_pointer_vector *globals)
{
    size_t count = 0;
    uint64_t previous = 0;
    vector_each (global, globals) {
        uint64_t segment = align_down(global->value, heap->segment_size), owner;
        uint64_t offset = global->value - segment - heap->table_offset;
        uint64_t index = offset / heap->layout->slice_size;
        struct slice slice;
        struct mi_page page;
        count +=
            global->value != previous && offset % heap->layout->slice_size == 0 &&
            index < heap->segment_size / SLICE_SIZE && read_slice(heap, segment, index, &slice) &&
            read_page(heap, run_of(segment, index, &slice), &slice, &page, &owner) &&
            owner - heap->base.module->start < heap->base.module->end - heap->base.module->start &&
            mi_page_adds_up(heap->base.target, &page);
        previous = global->value;
    }
    return count;
}

static struct allocator *find(struct allocator base, const struct global_pointer_vector *globals)
{
    struct mimalloc heap = {base};
    bool has_table = false;
    for (size_t i = 0; i < globals->count && !has_table; i++)
        has_table = find_table(&heap, globals->items[i].value);
    const struct layout *best = NULL;
    size_t most = 0;
    for (size_t i = 0; i < COUNT_OF(layouts) && has_table; i++) {
        heap.layout = &layouts[i];
        size_t count = count_pages(&heap, globals);
        if (count > most) {
            best = heap.layout;
            most = count;
        }
    }
    if (!best)
        return NULL;
    heap.layout = best;
    heap.base.version = best->version;
    return memcpy(NEW(struct mimalloc), &heap, sizeof(heap));
}

static void forget(struct allocator *allocator)
{
    struct mimalloc *heap = mimalloc_of(allocator);
    heap->last_run = (struct range){0};
    map_deinit(&heap->read_heaps);
    map_deinit(&heap->delayed);
    mi_free_blocks_deinit(&heap->free_blocks);
}

static void add_delayed_frees(struct mimalloc *heap, uint64_t owner)
{
    uint64_t link = owner + heap->layout->delayed_frees;
    if (!owner || !map_add(&heap->read_heaps, owner))
        return;
    for (size_t i = 0; i < DELAYED_LIST_LIMIT; i++)
        if (!target_read_word(heap->base.target, link, &link) || !link ||
            !address_set_add(&heap->delayed, link))
            break;
}

// Makes the run of slices that starts at an index the last one. False if that cannot be told.
static bool take_run(struct mimalloc *heap, uint64_t segment, uint64_t index,
                     const struct slice *slice)
{
    uint64_t owner;
    struct range run = run_of(segment, index, slice);
    heap->is_last_a_page = read_page(heap, run, slice, &heap->last_page, &owner);
    if (heap->is_last_a_page)
        add_delayed_frees(heap, owner);
    bool is_known = heap->is_last_a_page || slice->capacity == 0;
    heap->last_run = is_known ? run : (struct range){0};
    return is_known;
}

static bool find_run(struct mimalloc *heap, uint64_t address)
{
    uint64_t segment = align_down(address, heap->segment_size);
    uint64_t index = (address - segment) / SLICE_SIZE;
    struct segment_tail tail;
    struct slice slice;
    if (!read_segment(heap, heap->base.target->reader, segment, &tail) ||
        index >= tail.table_length || !read_slice(heap, segment, index, &slice))
        return false;
    uint64_t first = index - slice.offset / heap->layout->slice_size;
    if (first <= index && read_slice(heap, segment, first, &slice) && index - first < slice.count &&
        take_run(heap, segment, first, &slice) && heap->is_last_a_page)
        return true;
    // Within a free run or a very large page, the offsets are stale.
    heap->last_run = (struct range){0};
    for (first = 0; read_slice(heap, segment, first, &slice) && slice.count > 0;
         first += slice.count)
        if (index - first < slice.count)
            return take_run(heap, segment, first, &slice);
    return false;
}

// The segment's header counts as free too: it holds nothing of the program's.
static struct heap_block block_at(struct allocator *allocator, uint64_t address)
{
    struct mimalloc *heap = mimalloc_of(allocator);
    if (!range_holds(heap->last_run, address) && !find_run(heap, address))
        return (struct heap_block){HEAP_UNKNOWN};
    if (!heap->is_last_a_page)
        return (struct heap_block){HEAP_FREE, heap->last_run.start,
                                   heap->last_run.end - heap->last_run.start};
    struct heap_block block =
        mi_block_at(allocator->target, &heap->free_blocks, &heap->last_page, address);
    if (address_set_has(&heap->delayed, block.start))
        block.status = HEAP_FREE;
    return block;
}

const struct allocator_ops mimalloc2_allocator = {
    .name = "mimalloc",
    .prefixes = mi_prefixes,
    .find = find,
    .forget = forget,
    .block_at = block_at,
};
