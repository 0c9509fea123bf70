// What does gperftools' tcmalloc say of an address? A page map leads to the record of a "span",
// which is free, one large block, or cut into small ones. A free small block is linked through its
// first word into the list of its span, of a thread's cache, or of a batch in the central cache.
#include "heap/address_set.h"
#include "heap/page_map.h"

enum {
    ADDRESS_BITS = 48,
    CLASS_LIMIT = 128,
    FEWEST_CLASSES = 40,
    LIST_LIMIT = 1 << 16, // of a thread's list or a batch
};

struct span {
    uint64_t first_page, page_count;
    uint64_t next, previous;
    uint64_t free_list;
    uint16_t used;
    uint8_t size_class; // 0 for a large block
    uint8_t flags;
    uint32_t padding;
};

enum {
    SPAN_IS_FREE = 3
};

// A thread's cache starts with one of these for each size class.
struct thread_list {
    uint64_t first;
    uint32_t length, least_length, length_limit, overruns;
    uint32_t block_size, padding;
};

// The central cache has one of these for each size class.
struct central_list {
    uint64_t lock, size_class;
    struct span full_spans, other_spans; // the heads of two rings
    uint64_t span_count, free_count;
    struct {
        uint64_t first, last;
    } batches[64];
    uint32_t batch_count, batch_limit;
};

enum {
    CENTRAL_STRIDE_LIMIT = sizeof(struct central_list) + 128 // with its padding
};

struct tcmalloc {
    struct allocator base;
    struct page_map map;
    uint64_t central, central_stride;
    uint32_t sizes[CLASS_LIMIT];

    bool has_threads;
    struct address_vector thread_caches;
    bool has_class[CLASS_LIMIT]; // in `free_blocks`
    struct map read_spans, free_blocks;
};

static struct tcmalloc *tcmalloc_of(struct allocator *allocator)
{
    return CONTAINER_OF(allocator, struct tcmalloc, base);
}

// A record that was given up, and so an entry that is stale, does not lead back to itself.
static bool read_run(struct allocator *allocator, uint64_t entry, struct range *out)
{
    const struct page_map *map = &tcmalloc_of(allocator)->map;
    struct span span;
    if (!target_read(allocator->target, entry, &span, sizeof(span)) ||
        (span.first_page | span.page_count) >> (ADDRESS_BITS - map->shape.page_shift))
        return false;
    *out = (struct range){span.first_page << map->shape.page_shift,
                          (span.first_page + span.page_count) << map->shape.page_shift};
    return page_map_entry(map, allocator->target->reader, out->start) == entry;
}

// False unless the lists are for sizes that rise, as in a thread's cache.
static bool read_sizes(struct target *target, uint64_t cache, uint32_t *sizes)
{
    struct thread_list list;
    unsigned class = 1;
    sizes[0] = 0;
    for (; class < CLASS_LIMIT &&
           target_read(target, cache + class * sizeof(list), &list, sizeof(list)) &&
           list.block_size > sizes[class - 1] && list.block_size % WORD_SIZE == 0 &&
           list.block_size <= 2 * sizes[class - 1] + 16;
         class ++)
        sizes[class] = list.block_size;
    memset(sizes + class, 0, (CLASS_LIMIT - class) * sizeof(*sizes));
    return class >= FEWEST_CLASSES;
}

static bool has_class_at(struct target *target, uint64_t list, uint64_t class)
{
    uint64_t word;
    return target_read_word(target, list + offsetof(struct central_list, size_class), &word) &&
           word == class;
}

// Given a global that may be the head of a ring of spans in the central cache.
static bool find_central(struct tcmalloc *heap, struct global_pointer global, struct span *span)
{
    static const uint64_t rings[] = {offsetof(struct central_list, full_spans),
                                     offsetof(struct central_list, other_spans)};
    struct target *target = heap->base.target;
    uint64_t head = global.address - offsetof(struct span, next);
    if (!target_read(target, global.value, span, sizeof(*span)) || span->previous != head ||
        span->size_class == 0 || span->size_class >= CLASS_LIMIT)
        return false;
    for (size_t i = 0; i < COUNT_OF(rings); i++) {
        for (uint64_t stride = sizeof(struct central_list); stride <= CENTRAL_STRIDE_LIMIT;
             stride += WORD_SIZE) {
            heap->central = head - rings[i] - span->size_class * stride;
            heap->central_stride = stride;
            unsigned class = 0;
            while (class < FEWEST_CLASSES &&
                   has_class_at(target, heap->central + class * stride, class))
                class ++;
            if (class == FEWEST_CLASSES)
                return true;
        }
    }
    return false;
}

// The size of a page is chosen when tcmalloc is built.
static bool find_map(struct tcmalloc *heap, const struct global_pointer_vector *globals,
                     uint64_t record, uint64_t page)
{
    struct target *target = heap->base.target;
    for (unsigned shift = 12; shift <= 18; shift++) {
        heap->map =
            (struct page_map){0, {shift, (ADDRESS_BITS - shift + 1) / 2, 0, WORD_SIZE}, read_run};
        uint64_t slot = page % (UINT64_C(1) << heap->map.shape.leaf_bits) * WORD_SIZE, entry;
        if (!target_region_at(target, page << shift))
            continue;
        vector_each (global, globals) {
            if (target_read_word(target, global->value + slot, &entry) && entry == record) {
                page_map_place_root(&heap->map, global->address, page << shift);
                return true;
            }
        }
    }
    return false;
}

static struct allocator *find(struct allocator base, const struct global_pointer_vector *globals)
{
    struct tcmalloc heap = {base};
    bool has_map = false, has_sizes = false;
    struct span span;
    // The two ends of a ring are side by side.
    for (size_t i = 0; i + 1 < globals->count && !has_map; i++)
        has_map = globals->items[i + 1].address == globals->items[i].address + WORD_SIZE &&
                  find_central(&heap, globals->items[i], &span) &&
                  find_map(&heap, globals, globals->items[i].value, span.first_page);
    for (size_t i = 0; i < globals->count && has_map && !has_sizes; i++)
        has_sizes = read_sizes(base.target, globals->items[i].value, heap.sizes);
    return has_sizes ? memcpy(NEW(struct tcmalloc), &heap, sizeof(heap)) : NULL;
}

static void forget(struct allocator *allocator)
{
    struct tcmalloc *heap = tcmalloc_of(allocator);
    page_map_forget(&heap->map);
    heap->has_threads = false;
    vector_deinit(&heap->thread_caches);
    memset(heap->has_class, 0, sizeof(heap->has_class));
    map_deinit(&heap->read_spans);
    map_deinit(&heap->free_blocks);
}

static bool add_thread_cache(void *allocator, __attribute__((unused)) const struct thread *thread,
                             uint64_t slot)
{
    struct tcmalloc *heap = tcmalloc_of(allocator);
    uint32_t sizes[CLASS_LIMIT];
    uint64_t cache;
    if (!target_read_word(heap->base.target, slot, &cache) || !cache ||
        !read_sizes(heap->base.target, cache, sizes))
        return false;
    vector_push(&heap->thread_caches, cache);
    return true;
}

static bool may_be_link(struct tcmalloc *heap, uint64_t word, unsigned class)
{
    struct span span;
    uint64_t record = page_map_entry(&heap->map, heap->base.target->reader, word);
    return record && target_read(heap->base.target, record, &span, sizeof(span)) &&
           span.size_class == class &&
           (word - (span.first_page << heap->map.shape.page_shift)) % heap->sizes[class] == 0;
}

// A list that is being moved may run on into another, so `last` ends it too.
static void add_list(struct tcmalloc *heap, uint64_t block, uint64_t last, unsigned class)
{
    for (size_t i = 0; i < LIST_LIMIT && may_be_link(heap, block, class); i++)
        if (!address_set_add(&heap->free_blocks, block) || block == last ||
            !target_read_word(heap->base.target, block, &block))
            break;
}

static void add_caches(struct tcmalloc *heap, unsigned class)
{
    struct target *target = heap->base.target;
    if (!heap->has_threads)
        libc_visit_thread_variable(heap->base.libc, add_thread_cache, &heap->base);
    heap->has_threads = heap->has_class[class] = true;
    uint64_t first;
    vector_each (cache, &heap->thread_caches)
        if (target_read_word(target, *cache + class * sizeof(struct thread_list), &first))
            add_list(heap, first, 0, class);
    struct central_list central;
    if (!target_read(target, heap->central + class * heap->central_stride, &central,
                     sizeof(central)))
        return;
    for (size_t i = 0; i < min_u64(central.batch_count, COUNT_OF(central.batches)); i++)
        add_list(heap, central.batches[i].first, central.batches[i].last, class);
}

static bool is_free(struct tcmalloc *heap, uint64_t block, const struct span *span)
{
    // Most blocks in use, and all suspended frames, are told by their first word alone.
    uint64_t word;
    if (!target_read_word(heap->base.target, block, &word) ||
        (word && !may_be_link(heap, word, span->size_class)))
        return false;
    if (map_add(&heap->read_spans, span->first_page))
        add_list(heap, span->free_list, 0, span->size_class);
    if (!heap->has_class[span->size_class] && !address_set_has(&heap->free_blocks, block))
        add_caches(heap, span->size_class);
    return address_set_has(&heap->free_blocks, block);
}

static struct heap_block block_at(struct allocator *allocator, uint64_t address)
{
    struct tcmalloc *heap = tcmalloc_of(allocator);
    struct page_run run = page_map_run_at(&heap->map, allocator, address);
    struct heap_block block = {HEAP_ALLOCATED, run.range.start, run.range.end - run.range.start};
    struct span span;
    if (!run.entry || !target_read(allocator->target, run.entry, &span, sizeof(span)) ||
        span.size_class >= CLASS_LIMIT || (span.size_class && !heap->sizes[span.size_class]))
        return (struct heap_block){HEAP_UNKNOWN};
    if (span.flags & SPAN_IS_FREE) {
        block.status = HEAP_FREE;
    } else if (span.size_class == 0) {
        block.slack = UINT64_C(1) << heap->map.shape.page_shift;
    } else {
        block.size = heap->sizes[span.size_class];
        block.start += (address - block.start) / block.size * block.size;
        block.slack = block.size - heap->sizes[span.size_class - 1];
        if (block.start + block.size > run.range.end)
            return (struct heap_block){HEAP_FREE, block.start, run.range.end - block.start};
        if (is_free(heap, block.start, &span))
            block.status = HEAP_FREE;
    }
    return block;
}

// The central cache keeps its pointers to the ends of a batch that it has handed out.
static void own_ranges(struct allocator *allocator, struct range_vector *out)
{
    struct tcmalloc *heap = tcmalloc_of(allocator);
    unsigned count = 1;
    while (count < CLASS_LIMIT && heap->sizes[count])
        count++;
    vector_push(out, (struct range){heap->central, heap->central + count * heap->central_stride});
}

const struct allocator_ops tcmalloc_allocator = {
    .name = "tcmalloc",
    .prefixes = (const char *const[]){"tc_", "_ZN8tcmalloc", NULL},
    .find = find,
    .forget = forget,
    .block_at = block_at,
    .own_ranges = own_ranges,
};
