// What does glibc's malloc say of an address?
#include <inttypes.h>
#include <pthread.h>

#include "base/warning.h"
#include "heap/allocator.h"
#include "heap/glibc/caches.h"
#include "heap/glibc/neighbours.h"
#include "heap/glibc/walk.h"

enum {
    SHORT_WALK = MIB,   // in all, in one pause: so a small heap is always walked
    FIRST_SEARCH = 256, // bytes back from an address; each search after it goes four times as far
    SCATTERED_SEARCH_LIMIT = 4 * MIB,
    MAPPED_IN_HUGE_PAGES = 1, // since 2.43, in the word before the size
};

struct glibc {
    struct allocator base;
    struct main_arena main_arena;
    bool is_read, is_previewing, has_binned;
    struct malloc_records records;
    struct heap_walk *walks;  // one for each extent
    uint64_t short_walk_left; // in pages
    struct chunk_caches caches;
    struct range_vector binned; // read only after damage
    struct chunk last;          // that was asked for
    // Its neighbours may vouch for a stale header, whose chunk reaches over true ones beyond the
    // address.
    uint64_t last_is_sure_to;
    struct preview_vector previews;
    size_t earlier_previews; // the first so many are sorted, and from scans that have ended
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
    chunk_caches_deinit(&heap->caches);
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
    heap->caches = (struct chunk_caches){&heap->records, heap->base.target, heap->base.libc};
    heap->short_walk_left = SHORT_WALK / PAGE_BYTES;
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
    heap->is_previewing = true;
    heap->earlier_previews = heap->previews.count;
    lend_previews(heap, 0);
}

// Member by member: GCC builds a whole struct on the stack, and the copy from there stalls.
static inline void describe_chunk(struct chunk chunk, struct heap_block *out)
{
    out->status = chunk.status;
    out->start = chunk.range.start + CHUNK_HEADER;
    out->size = max_u64(chunk.range.end - chunk.range.start, WORD_SIZE) - WORD_SIZE;
    out->slack = CHUNK_MINIMUM; // what is left of a chunk is not split off if it is smaller
    out->may_be_in_transit = false;
}

static void answer_from(const struct glibc *heap, const struct preview *preview,
                        struct reader *reader, struct heap_block_vector *asked)
{
    size_t index = 0;
    vector_each (block, asked) {
        struct chunk chunk = preview_chunk_at(preview, block->start - WORD_SIZE, false, &index);
        if (chunk.status == HEAP_ALLOCATED &&
            !chunk_may_be_cached(&heap->records, reader, chunk.range))
            describe_chunk(chunk, block);
    }
}

static pthread_mutex_t previews_lock = PTHREAD_MUTEX_INITIALIZER;

static bool was_previewed(const struct glibc *heap, struct range block)
{
    pthread_mutex_lock(&previews_lock);
    const struct preview *all = heap->previews.items;
    size_t below = count_up_to(all, heap->earlier_previews, sizeof(*all), 0, block.end - 1);
    bool is_known = below > 0 && preview_end(&all[below - 1]) >= block.end;
    pthread_mutex_unlock(&previews_lock);
    return is_known;
}

static void preview(struct allocator *allocator, struct reader *reader, struct range block,
                    struct heap_block_vector *asked)
{
    struct glibc *heap = glibc_of(allocator);
    const struct heap_extent *extent = malloc_extent_at(&heap->records, block.end - 1);
    struct preview preview;
    if (!extent || was_previewed(heap, block) || !preview_block(extent, reader, block, &preview))
        return;
    if (asked && preview.first - extent->start >= SHORT_WALK)
        answer_from(heap, &preview, reader, asked);
    pthread_mutex_lock(&previews_lock);
    vector_push(&heap->previews, preview);
    pthread_mutex_unlock(&previews_lock);
}

static void end_previews(struct allocator *allocator)
{
    struct glibc *heap = glibc_of(allocator);
    heap->is_previewing = false;
    vector_sort(&heap->previews, compare_leading_u64);
    lend_previews(heap, heap->previews.count);
}

// The size of the chunk with a mapping of its own that starts at a page, or 0.
static uint64_t mapped_chunk_size(struct glibc *heap, const struct region *region, uint64_t page)
{
    struct chunk_header header;
    if (!target_read(heap->base.target, page, &header, sizeof(header)) ||
        header.previous_size > MAPPED_IN_HUGE_PAGES ||
        (header.size_and_flags & CHUNK_FLAGS) != CHUNK_MMAPPED)
        return 0;
    // Since 2.43 the size leaves out a header's worth at the end.
    uint64_t size = chunk_size(header), whole = align_up(size, PAGE_BYTES);
    return (whole == size || whole == size + CHUNK_HEADER) && whole <= region->end - page ? whole
                                                                                          : 0;
}

// Such a chunk is unmapped when freed. The kernel joins neighbouring mappings into one region.
static struct range mapped_chunk_at(struct glibc *heap, uint64_t address)
{
    const struct region *region = target_region_at(heap->base.target, address);
    if (!region || (region->path && target_module_at(heap->base.target, address)))
        return (struct range){0};
    uint64_t size, page = align_down(address, PAGE_BYTES);
    if (address - page == CHUNK_HEADER && (size = mapped_chunk_size(heap, region, page)))
        return (struct range){page, page + size};
    if (region != heap->mapped_region) {
        heap->mapped_region = region;
        heap->mapped.count = 0;
    }
    for (page = heap->mapped.count > 0 ? vector_last(&heap->mapped)->end : region->start;
         page <= address && (size = mapped_chunk_size(heap, region, page)); page += size)
        vector_push(&heap->mapped, (struct range){page, page + size});
    const struct range *known = vector_floor(&heap->mapped, start, address);
    return known && address < known->end ? *known : (struct range){0};
}

// After damage the walk may have picked up stale headers inside a free chunk. The bins know.
static void check_against_bins(struct glibc *heap, const struct heap_walk *walk, uint64_t address,
                               struct chunk *chunk)
{
    if (!heap->has_binned) {
        heap->has_binned = true;
        if (!target_is_moving(heap->base.target))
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

static bool walk_to(struct glibc *heap, const struct heap_extent *extent, uint64_t address,
                    uint64_t *pages)
{
    if (extent->is_scattered)
        return false;
    struct heap_walk *walk = &heap->walks[extent - heap->records.extents.items];
    if (!heap_walk_to(walk, heap->base.target->reader, address, pages, &heap->last))
        return false;
    if (walk->damage.count > 0 && address >= walk->damage.items[0].start)
        check_against_bins(heap, walk, address, &heap->last);
    return true;
}

// Whichever is nearer: the start of the chunk, or the place where the walk stands. A search and the
// walk take turns, so this costs a few times the cheaper of the two. True if the search found it.
static bool search_or_walk(struct glibc *heap, const struct heap_extent *extent, uint64_t address)
{
    uint64_t searched = address + 1;
    for (uint64_t reach = FIRST_SEARCH;; reach *= 4) {
        struct range starts = {address - min_u64(reach, address - extent->start), searched};
        heap->last = neighbours_search(extent, heap->base.target->reader, starts, address);
        searched = starts.start;
        uint64_t pages = reach / KIB;
        if (heap->last.status != HEAP_UNKNOWN)
            return true;
        if (walk_to(heap, extent, address, &pages) ||
            (extent->is_scattered && reach >= SCATTERED_SEARCH_LIMIT))
            return false;
        if (searched == extent->start)
            reach = max_u64(reach, SCATTERED_SEARCH_LIMIT);
    }
}

// Into `last`. `starts_block`: a block should start at the address, and holds no links of a list.
static void find_chunk(struct glibc *heap, const struct heap_extent *extent, uint64_t address,
                       bool starts_block)
{
    // A block's last word lies in the header of the chunk after it.
    uint64_t inside = max_u64(address - WORD_SIZE, extent->start), unlimited = UINT64_MAX, none = 0;
    if (range_holds(heap->last.range, inside) && inside <= heap->last_is_sure_to)
        return;
    struct chunk before = heap->last;
    uint64_t searched_to = heap->last_is_sure_to;
    heap->last_is_sure_to = UINT64_MAX;
    if (inside >= extent->top) {
        heap->last = (struct chunk){HEAP_FREE, {extent->top, extent->end}};
        return;
    }
    bool may_walk_far = !heap->base.allows_shortcuts && !starts_block;
    bool is_near = inside - extent->start < SHORT_WALK;
    if (walk_to(heap, extent, inside,
                may_walk_far ? &unlimited
                : is_near    ? &heap->short_walk_left
                             : &none))
        return;
    heap->last = heap->is_previewing ? (struct chunk){HEAP_UNKNOWN}
                                     : previews_chunk_at(&heap->previews, inside);
    if (heap->last.status != HEAP_UNKNOWN)
        return;
    struct reader *reader = heap->base.target->reader;
    if (starts_block)
        heap->last = neighbours_judge_start(extent, reader, address - CHUNK_HEADER);
    if (heap->last.status == HEAP_UNKNOWN && range_holds(before.range, inside)) {
        heap->last =
            neighbours_search(extent, reader, (struct range){searched_to + 1, inside + 1}, inside);
        heap->last = heap->last.status != HEAP_UNKNOWN ? heap->last : before;
    } else if (heap->last.status == HEAP_UNKNOWN && !search_or_walk(heap, extent, inside)) {
        return;
    }
    if (heap->last.status == HEAP_ALLOCATED)
        heap->last_is_sure_to = inside;
}

static struct heap_block block_of(struct glibc *heap, struct chunk chunk)
{
    if (chunk.status == HEAP_UNKNOWN)
        return (struct heap_block){HEAP_UNKNOWN};
    if (chunk.status == HEAP_ALLOCATED &&
        chunk_is_cached(&heap->caches, chunk.range, heap->base.allows_shortcuts))
        chunk.status = HEAP_FREE;
    struct heap_block block;
    describe_chunk(chunk, &block);
    return block;
}

static struct heap_block block_at(struct allocator *allocator, uint64_t address, bool starts_block)
{
    struct glibc *heap = glibc_of(allocator);
    read_once(heap);
    struct range mapped = malloc_extent_at(&heap->records, address)
                              ? (struct range){0}
                              : mapped_chunk_at(heap, address);
    if (mapped.end)
        return (struct heap_block){HEAP_ALLOCATED, mapped.start + CHUNK_HEADER,
                                   mapped.end - mapped.start - CHUNK_HEADER,
                                   CHUNK_MINIMUM + architecture.page_size};
    struct heap_extent scratch;
    const struct heap_extent *extent =
        malloc_memory_at(&heap->records, allocator->target, address, &scratch);
    if (!extent || (extent->is_scattered && libc_stack_owner(allocator->libc, address)))
        return (struct heap_block){HEAP_UNKNOWN};
    find_chunk(heap, extent, address, starts_block);
    return block_of(heap, heap->last);
}

static struct heap_block any_block_at(struct allocator *allocator, uint64_t address)
{
    return block_at(allocator, address, false);
}

static struct heap_block block_from(struct allocator *allocator, uint64_t start)
{
    struct glibc *heap = glibc_of(allocator);
    struct chunk chunk = heap->is_previewing ? (struct chunk){HEAP_UNKNOWN}
                                             : previews_chunk_at(&heap->previews, start);
    if (chunk.status == HEAP_ALLOCATED && chunk.range.start + CHUNK_HEADER == start)
        return block_of(heap, chunk);
    return block_at(allocator, start, true);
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
    .block_at = any_block_at,
    .block_from = block_from,
    .own_ranges = own_ranges,
    .begin_previews = begin_previews,
    .preview = preview,
    .end_previews = end_previews,
};
