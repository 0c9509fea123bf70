// What does glibc's malloc say of an address?
#include <inttypes.h>
#include <pthread.h>

#include "base/warning.h"
#include "heap/allocator.h"
#include "heap/glibc/walk.h"

enum {
    SHORT_WALK = 8 * MIB,
    LARGEST_PAGE = 64 * KIB,
};

struct glibc {
    struct allocator base;
    struct main_arena main_arena;
    bool is_read, has_cached, has_binned;
    struct malloc_records records;
    struct heap_walk *walks; // one for each extent
    struct map cached;
    struct range_vector binned; // read only after damage
    struct chunk last;          // that a walk gave
    struct chunk passing;       // found in some other way
    struct preview_vector previews;
    const struct region *mapped_region; // the one that `mapped` describes
    struct range_vector mapped;
};

static struct glibc *glibc_of(struct allocator *allocator)
{
    return CONTAINER_OF(allocator, struct glibc, base);
}

static struct allocator *find(struct allocator base, const struct global_pointer_vector *globals)
{
    (void)globals;
    struct main_arena arena;
    if (!find_main_arena(base.target, base.module, &arena))
        return NULL;
    struct glibc *heap = NEW(struct glibc);
    *heap = (struct glibc){base, arena};
    return &heap->base;
}

static void forget(struct allocator *allocator)
{
    struct glibc *heap = glibc_of(allocator);
    for (size_t i = 0; i < heap->records.extents.count; i++)
        heap_walk_deinit(&heap->walks[i]);
    free(heap->walks);
    malloc_records_deinit(&heap->records);
    map_deinit(&heap->cached);
    vector_each (preview, &heap->previews)
        free(preview->chunks);
    vector_deinit(&heap->previews);
    vector_deinit(&heap->binned);
    vector_deinit(&heap->mapped);
    *heap = (struct glibc){heap->base, heap->main_arena};
}

static void read_once(struct glibc *heap)
{
    if (heap->is_read)
        return;
    heap->is_read = true;
    malloc_records_init(&heap->records, heap->base.target, heap->main_arena);
    heap->walks = must_allocate(heap->records.extents.count, sizeof(*heap->walks));
    for (size_t i = 0; i < heap->records.extents.count; i++)
        heap->walks[i].extent = &heap->records.extents.items[i];
}

static void lend_previews(struct glibc *heap, size_t count)
{
    for (size_t i = 0; i < heap->records.extents.count; i++) {
        struct heap_walk *walk = &heap->walks[i];
        size_t before = count_up_to(heap->previews.items, count, sizeof(struct preview), 0,
                                    walk->extent->start - 1);
        walk->preview_count = count - before;
        walk->previews = walk->preview_count > 0 ? heap->previews.items + before : NULL;
    }
}

static void begin_previews(struct allocator *allocator)
{
    struct glibc *heap = glibc_of(allocator);
    read_once(heap);
    lend_previews(heap, 0);
}

static void preview(struct allocator *allocator, struct reader *reader, struct range block)
{
    struct glibc *heap = glibc_of(allocator);
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const struct heap_extent *extent = malloc_extent_at(&heap->records, block.end - 1);
    struct preview preview;
    if (!extent || !preview_block(extent, reader, block, &preview))
        return;
    pthread_mutex_lock(&lock);
    vector_push(&heap->previews, preview);
    pthread_mutex_unlock(&lock);
}

static void end_previews(struct allocator *allocator)
{
    struct glibc *heap = glibc_of(allocator);
    vector_sort(&heap->previews, compare_leading_u64);
    lend_previews(heap, heap->previews.count);
}

static bool is_cached(struct glibc *heap, uint64_t chunk)
{
    if (!heap->has_cached)
        find_cached_chunks(&heap->records, heap->base.target, heap->base.libc, &heap->cached);
    heap->has_cached = true;
    return map_find(&heap->cached, chunk) != NULL;
}

// The size of the chunk with a mapping of its own that starts at a page, or 0.
static uint64_t mapped_chunk_size(struct glibc *heap, const struct region *region, uint64_t page)
{
    struct chunk_header header;
    return target_read(heap->base.target, page, &header, sizeof(header)) &&
                   header.previous_size == 0 &&
                   header.size_and_flags % PAGE_BYTES == CHUNK_MMAPPED &&
                   chunk_size(header) <= region->end - page
               ? chunk_size(header)
               : 0;
}

// Such a chunk is unmapped when freed. The kernel joins neighbouring mappings into one region.
static struct chunk mapped_chunk_at(struct glibc *heap, uint64_t address)
{
    const struct region *region = target_region_at(heap->base.target, address);
    if (!region || region->path)
        return (struct chunk){HEAP_UNKNOWN};
    uint64_t size, page = region->start;
    if (region != heap->mapped_region) {
        heap->mapped_region = region;
        heap->mapped.count = 0;
        for (; page < region->end && (size = mapped_chunk_size(heap, region, page)); page += size)
            vector_push(&heap->mapped, (struct range){page, page + size});
    }
    const struct range *known = vector_floor(&heap->mapped, start, address);
    if (known && address < known->end)
        return (struct chunk){HEAP_ALLOCATED, *known};
    page = align_down(address, PAGE_BYTES);
    if (address - page == CHUNK_HEADER && (size = mapped_chunk_size(heap, region, page)))
        return (struct chunk){HEAP_ALLOCATED, {page, page + size}};
    return (struct chunk){HEAP_UNKNOWN};
}

// After damage the walk may have picked up stale headers inside a free chunk. The bins know.
static void check_against_bins(struct glibc *heap, const struct heap_walk *walk, uint64_t address,
                               struct chunk *chunk)
{
    if (!heap->has_binned) {
        heap->has_binned = true;
        if (!heap->base.target->may_be_torn)
            warning_add("malloc's records are damaged or were being changed near 0x%" PRIx64
                        "; frames there cannot be told from freed ones",
                        walk->damage.items[0].start);
        find_binned_chunks(&heap->records, heap->base.target, &heap->binned);
    }
    const struct range *binned = vector_floor(&heap->binned, start, address);
    if (binned && address < binned->end)
        *chunk = (struct chunk){HEAP_FREE, *binned};
    else if (chunk->status == HEAP_UNKNOWN)
        chunk->range = (struct range){0};
}

// The chunk lasts until the next call.
static const struct chunk *chunk_at(struct glibc *heap, const struct heap_extent *extent,
                                    uint64_t address)
{
    // A block's last word lies in the header of the chunk after it.
    uint64_t inside = max_u64(address - WORD_SIZE, extent->start);
    if (inside >= extent->top) {
        heap->passing = (struct chunk){HEAP_FREE, {extent->top, extent->end}};
        return &heap->passing;
    }
    if (range_holds(heap->last.range, inside))
        return &heap->last;

    struct heap_walk *walk = &heap->walks[extent - heap->records.extents.items];
    if (heap->base.allows_shortcuts && inside - extent->start > walk->walked + SHORT_WALK) {
        heap->passing = heap_glance(extent, heap->base.target->reader, address - CHUNK_HEADER);
        if (heap->passing.status != HEAP_UNKNOWN)
            return &heap->passing;
    }
    heap_walk_to(walk, heap->base.target->reader, inside, &heap->last);
    if (walk->damage.count > 0 && inside >= walk->damage.items[0].start)
        check_against_bins(heap, walk, inside, &heap->last);
    return &heap->last;
}

static struct heap_block block_at(struct allocator *allocator, uint64_t address)
{
    struct glibc *heap = glibc_of(allocator);
    read_once(heap);
    const struct heap_extent *extent = malloc_extent_at(&heap->records, address);
    if (!extent)
        heap->passing = mapped_chunk_at(heap, address);
    const struct chunk *chunk = extent ? chunk_at(heap, extent, address) : &heap->passing;
    if (chunk->status == HEAP_UNKNOWN)
        return (struct heap_block){HEAP_UNKNOWN};
    return (struct heap_block){
        .status = extent && is_cached(heap, chunk->range.start) ? HEAP_FREE : chunk->status,
        .start = chunk->range.start + CHUNK_HEADER,
        .size = chunk->range.end - chunk->range.start - (extent ? WORD_SIZE : CHUNK_HEADER),
        // What is left of a chunk is not split off if it is too small to be one.
        .slack = CHUNK_MINIMUM + (extent ? 0 : LARGEST_PAGE),
    };
}

// An arena points to its free chunks by their headers, which overlap the blocks before them.
static void own_ranges(struct allocator *allocator, struct range_vector *out)
{
    struct glibc *heap = glibc_of(allocator);
    read_once(heap);
    vector_each (arena, &heap->records.arenas)
        vector_push(out, (struct range){*arena - heap->main_arena.top_offset, *arena + ARENA_END});
}

const struct allocator_ops glibc_allocator = {
    .name = "glibc's malloc",
    .find = find,
    .forget = forget,
    .block_at = block_at,
    .own_ranges = own_ranges,
    .begin_previews = begin_previews,
    .preview = preview,
    .end_previews = end_previews,
};
