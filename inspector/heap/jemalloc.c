// What does jemalloc 5 say of an address? A page map leads to the record of an "extent", which is
// free, one large block, or a "slab" of small ones with a bitmap. A block that is allocated there
// may still lie in a thread's cache. Freeing writes nothing to the block itself.
#include "base/warning.h"
#include "heap/address_set.h"
#include "heap/page_map.h"

enum {
    ADDRESS_BITS = 48, // an entry of the map has the size class above them, and flags below
    EXTENT_ALIGNMENT = 64,
    EXTENT_BITMAP = 64, // 1 for free
    EXTENT_IS_SLAB = 1 << 12,
    CLASS_LIMIT = 232,
    STALE_ENTRY_LIMIT = 8,    // or the last page of an extent that starts in the leaf before
    CHECKED_EXTENTS = 256,    // of each leaf, before a layout is believed
    RIGHT_FOR_EACH_WRONG = 4, // with a wrong layout, few slabs or none are right
    LEAF_LIMIT = 256,
    BASE_BLOCK_ALIGNMENT = 2 * MIB,
    BASE_BLOCK_LIMIT = 32 * MIB, // enough for the records of 200,000 extents
};

struct extent {
    uint64_t bits, address, size; // the size has a serial number in its bits below a page
};

// Of an extent's bits: its state, which is 0 for active, then its size class and its free count.
static const struct layout {
    const char *version;
    unsigned state_shift, state_width;
    bool counts_cached; // a thread's cache gives the length of each stack, not the ends
} layouts[] = {{"5.3", 17, 3, false}, {"5.0 to 5.2", 16, 2, true}};

// One thread's stack of cached blocks of one size class.
struct cache_stack {
    struct range cached;
    bool is_empty;  // then `cached` is where a running thread may be putting blocks
    uint64_t place; // among the thread's stacks; for small blocks, their size class
};

struct cache_stack_vector {
    VECTOR_OF(struct cache_stack);
};

struct jemalloc {
    struct allocator base;
    struct page_map map;
    const struct layout *layout;
    unsigned quantum; // the step between the smallest size classes

    uint64_t checked_slab;
    bool is_checked_slab_new;
    bool has_stacks, has_unknown_caches;
    struct cache_stack_vector stacks;
    struct range_vector stack_memory; // for each thread
    bool has_class[CLASS_LIMIT + 1];  // in `cached`; the last stands for all
    struct map cached, in_transit;
};

static struct jemalloc *jemalloc_of(const struct allocator *allocator)
{
    return CONTAINER_OF(allocator, struct jemalloc, base);
}

static uint64_t extent_address(uint64_t entry)
{
    return align_down(entry % (UINT64_C(1) << ADDRESS_BITS), EXTENT_ALIGNMENT);
}

static bool is_active(const struct jemalloc *heap, struct extent extent)
{
    return (extent.bits >> heap->layout->state_shift) % (1U << heap->layout->state_width) == 0;
}

static unsigned size_class(const struct jemalloc *heap, struct extent extent)
{
    return (uint8_t)(extent.bits >> (heap->layout->state_shift + heap->layout->state_width));
}

// After the classes of up to four quanta, there are four for each doubling of the size.
static uint64_t class_size(const struct jemalloc *heap, unsigned class)
{
    if (heap->quantum > WORD_SIZE && class -- == 0)
        return WORD_SIZE;
    if (class < 4)
        return (class + 1) * (uint64_t)heap->quantum;
    return (class % 4 + 5) * (uint64_t)heap->quantum << min_u64(class / 4 - 1, ADDRESS_BITS);
}

static bool read_run(struct allocator *allocator, uint64_t entry, struct range *out)
{
    uint64_t page_size = UINT64_C(1) << jemalloc_of(allocator)->map.shape.page_shift;
    struct extent extent;
    if (!target_read(allocator->target, extent_address(entry), &extent, sizeof(extent)))
        return false;
    out->start = align_down(extent.address, page_size);
    out->end = out->start + align_down(extent.size, page_size);
    return out->start < out->end;
}

// Whether a slab's size is a multiple of its blocks', and its bitmap agrees with its count.
static bool is_consistent(const struct jemalloc *heap, uint64_t entry, struct extent extent,
                          struct range range)
{
    const unsigned free_count_mask = 0x1ff;
    uint64_t size = class_size(heap, size_class(heap, extent)), word, free_count = 0;
    uint64_t count = (range.end - range.start) / size;
    if (count * size != range.end - range.start || count > UINT16_MAX)
        return false;
    for (uint64_t i = 0; i < count; i += 64)
        if (target_read_word(heap->base.target, extent_address(entry) + EXTENT_BITMAP + i / 8,
                             &word))
            free_count += __builtin_popcountll(word);
    unsigned shift = heap->layout->state_shift + heap->layout->state_width + 8;
    return ((extent.bits >> shift) & free_count_mask) == (free_count & free_count_mask);
}

// The leaves that a node leads to: itself, if the map has no middle level.
static void add_leaves(const struct jemalloc *heap, uint64_t node, struct address_vector *out)
{
    uint64_t leaf = node, length = UINT64_C(1) << heap->map.shape.middle_bits;
    for (uint64_t i = 0;
         i < length && out->count < LEAF_LIMIT &&
         (length == 1 || target_read_word(heap->base.target, node + i * WORD_SIZE, &leaf)) &&
         leaf % EXTENT_ALIGNMENT == 0;
         i++)
        if (leaf)
            vector_push(out, leaf);
}

// Appends the first entries of a leaf whose extents start at their own pages, as they should.
static void add_entries(struct jemalloc *heap, uint64_t leaf, size_t limit,
                        struct address_vector *out)
{
    struct page_map_shape shape = heap->map.shape;
    uint64_t length = UINT64_C(1) << shape.leaf_bits, entry, previous = 0;
    for (uint64_t i = 0, misses = 0;
         i < length && out->count < limit && misses < STALE_ENTRY_LIMIT &&
         target_read_word(heap->base.target, leaf + i * shape.entry_size, &entry);
         i++) {
        struct range range;
        if (entry % (UINT64_C(1) << ADDRESS_BITS) == 0 || extent_address(entry) == previous)
            continue;
        previous = extent_address(entry);
        misses++;
        if (read_run(&heap->base, entry, &range) &&
            (range.start >> shape.page_shift) % length == i) {
            vector_push(out, entry);
            misses = 0;
        }
    }
}

// Given a global that may be an entry of the root.
static bool find_root(struct jemalloc *heap, struct global_pointer global)
{
    SCOPED(vector_deinit) struct address_vector leaves = {0}, entries = {0};
    add_leaves(heap, global.value, &leaves);
    for (size_t i = 0; i < min_u64(leaves.count, 2); i++)
        add_entries(heap, leaves.items[i], 1, &entries);
    struct range range;
    if (entries.count == 0 || !read_run(&heap->base, entries.items[0], &range))
        return false;
    page_map_place_root(&heap->map, global.address, range.start);
    return heap->map.root >= heap->base.module->start &&
           page_map_entry(&heap->map, heap->base.target->reader, range.start) == entries.items[0];
}

static bool fits_layout(struct jemalloc *heap, const struct address_vector *entries)
{
    unsigned right = 0, wrong = 0;
    vector_each (entry, entries) {
        struct extent extent;
        struct range range;
        if (target_read(heap->base.target, extent_address(*entry), &extent, sizeof(extent)) &&
            extent.bits & EXTENT_IS_SLAB && is_active(heap, extent) &&
            read_run(&heap->base, *entry, &range))
            *(is_consistent(heap, *entry, extent, range) ? &right : &wrong) += 1;
    }
    // Each thread may have been stopped while it changed one.
    return right > 0 && wrong * RIGHT_FOR_EACH_WRONG <= right;
}

// Goes down from the highest addresses, where the first slabs were made.
static bool find_layout(struct jemalloc *heap, const struct global_pointer_vector *globals,
                        const struct global_pointer *last)
{
    SCOPED(vector_deinit) struct address_vector leaves = {0}, entries = {0};
    for (size_t i = last - globals->items + 1;
         i-- > 0 && globals->items[i].address >= heap->map.root;)
        add_leaves(heap, globals->items[i].value, &leaves);
    vector_each (leaf, &leaves) {
        add_entries(heap, *leaf, entries.count + CHECKED_EXTENTS, &entries);
        for (heap->layout = layouts; heap->layout < layouts + COUNT_OF(layouts); heap->layout++)
            for (heap->quantum = 16; heap->quantum >= WORD_SIZE; heap->quantum /= 2)
                if (fits_layout(heap, &entries))
                    return true;
    }
    return false;
}

static struct allocator *find(struct allocator base, const struct global_pointer_vector *globals)
{
    // For pages of 4, 16 and 64 KiB with addresses of 48 bits, and for addresses of 57 bits.
    static const struct page_map_shape shapes[] = {
        {12, 18, 0, WORD_SIZE},
        {14, 17, 0, WORD_SIZE},
        {16, 16, 0, WORD_SIZE},
        {12, 15, 15, 2 * WORD_SIZE},
    };
    struct jemalloc heap = {base};
    vector_each (global, globals) {
        if (global->value % EXTENT_ALIGNMENT != 0 || !may_end_root(globals, global))
            continue;
        for (size_t i = 0; i < COUNT_OF(shapes); i++) {
            heap.map = (struct page_map){0, shapes[i], read_run};
            // The root, which is about as long as a leaf, is among the module's data.
            if (base.module->end - global->address < (uint64_t)WORD_SIZE << shapes[i].leaf_bits >>
                    2 ||
                !find_root(&heap, *global) || !find_layout(&heap, globals, global))
                continue;
            heap.base.version = heap.layout->version;
            return memcpy(NEW(struct jemalloc), &heap, sizeof(heap));
        }
    }
    return NULL;
}

static void forget(struct allocator *allocator)
{
    struct jemalloc *heap = jemalloc_of(allocator);
    page_map_forget(&heap->map);
    vector_deinit(&heap->stacks);
    vector_deinit(&heap->stack_memory);
    map_deinit(&heap->cached);
    map_deinit(&heap->in_transit);
    *heap = (struct jemalloc){heap->base, heap->map, heap->layout, heap->quantum};
}

// Threads' caches. Each is an array of "bins" among the thread's variables, and each bin describes
// a stack of pointers, which grows down. The stacks of one thread lie in a row.

enum {
    BIN_SIZE = 24,
    FEWEST_BINS = 16,
    BIN_GAP_LIMIT = 256, // before 5.3 other members lie between the small and the large bins
    STACK_LIMIT = 64 * KIB,
    FILL_STACK_REACH = 4 * KIB,
};

// Gives the whole stack as far as the bin tells, and the part of it that holds cached blocks.
static bool read_bin(const struct jemalloc *heap, uint64_t address, struct range *whole,
                     struct range *cached)
{
    union {
        struct {
            uint64_t head, requests;
            uint16_t low_water, full, empty; // the low bits of addresses
        };
        struct {
            int32_t least_count, count;
            uint64_t old_requests, end;
        };
    } bin;
    if (!target_read(heap->base.target, address, &bin, sizeof(bin)))
        return false;
    if (heap->layout->counts_cached) {
        *whole = *cached = (struct range){bin.end - (uint64_t)bin.count * WORD_SIZE, bin.end};
        if (bin.count < 0 || bin.count > STACK_LIMIT / WORD_SIZE || bin.least_count < -1 ||
            bin.least_count > STACK_LIMIT / WORD_SIZE)
            return false;
    } else {
        *cached = (struct range){bin.head, bin.head + (uint16_t)(bin.empty - bin.head)};
        *whole = (struct range){cached->end - (uint16_t)(bin.empty - bin.full), cached->end};
        if (whole->start > cached->start || whole->start == whole->end)
            return false;
    }
    return (whole->start | whole->end | cached->start) % WORD_SIZE == 0 &&
           target_region_at(heap->base.target, whole->end - 1);
}

// A thread fills an empty stack from a slab first, and moves the stack's head afterwards. Meanwhile
// its registers, or the words that its last calls have saved, point into that stack or to its end.
static void add_stacks_being_filled(struct jemalloc *heap, const struct thread *thread,
                                    const struct cache_stack_vector *empty)
{
    uint64_t sp = registers_sp(&thread->registers), word;
    for (uint64_t i = 0; i < architecture.register_count + FILL_STACK_REACH / WORD_SIZE; i++) {
        bool is_read =
            i < architecture.register_count
                ? registers_get(&thread->registers, i, &word)
                : target_read_word(heap->base.target,
                                   sp + (i - architecture.register_count) * WORD_SIZE, &word);
        const struct cache_stack *stack =
            is_read ? vector_floor(empty, cached.start, word - 1) : NULL;
        if (stack && word <= stack->cached.end)
            vector_push(&heap->stacks, *stack);
    }
}

static bool add_thread_cache(void *allocator, const struct thread *thread, uint64_t first_bin)
{
    struct jemalloc *heap = jemalloc_of(allocator);
    struct range memory, whole, cached;
    if (!read_bin(heap, first_bin, &memory, &cached) ||
        (read_bin(heap, first_bin - BIN_SIZE, &whole, &cached) &&
         memory.start - whole.end <= STACK_LIMIT))
        return false;
    SCOPED(vector_deinit) struct cache_stack_vector empty = {0};
    size_t before = heap->stacks.count, count = 0;
    for (uint64_t at = first_bin, after_last = at; at - after_last <= BIN_GAP_LIMIT;) {
        if (!read_bin(heap, at, &whole, &cached) ||
            (count > 0 && (whole.start < memory.end || whole.end - memory.end > STACK_LIMIT))) {
            if (count < FEWEST_BINS)
                break;
            at += WORD_SIZE;
            continue;
        }
        struct cache_stack stack = {cached, cached.start == cached.end,
                                    (at - first_bin) / BIN_SIZE};
        // An older bin does not give the start of its stack, which is where the one before ends.
        if (stack.is_empty)
            stack.cached.start = count > 0 ? memory.end : whole.start;
        vector_push(stack.is_empty ? &empty : &heap->stacks, stack);
        memory.end = whole.end;
        after_last = at += BIN_SIZE;
        count++;
    }
    if (count < FEWEST_BINS) {
        heap->stacks.count = before;
        return false;
    }
    // Few threads sleep or crash inside the allocator, and there may be thousands of others.
    if (!thread->was_asleep && !thread->signal)
        add_stacks_being_filled(heap, thread, &empty);
    // The stacks fill a block of their own, whose start an older bin does not give.
    memory.start =
        page_map_run_at(&heap->map, allocator, memory.end - 1).range.start ?: memory.start;
    vector_push(&heap->stack_memory, memory);
    return true;
}

// Caches can be turned off. One in an unknown layout still has many pointers into a single block.
static bool seems_to_have_cache(struct jemalloc *heap, const struct thread *thread)
{
    struct range storage = libc_thread_storage(heap->base.libc, thread);
    uint64_t previous = 0, word;
    size_t count = 0;
    for (uint64_t at = storage.start; at < storage.end && count < FEWEST_BINS; at += WORD_SIZE) {
        if (!target_read_word(heap->base.target, at, &word) ||
            !target_region_at(heap->base.target, word) ||
            !page_map_run_at(&heap->map, &heap->base, word).entry)
            continue;
        count = word > previous && word - previous <= STACK_LIMIT ? count + 1 : 0;
        previous = word;
    }
    return count == FEWEST_BINS;
}

static void find_stacks(struct jemalloc *heap)
{
    if (heap->has_stacks)
        return;
    heap->has_stacks = true;
    struct target *target = heap->base.target;
    heap->has_unknown_caches =
        !libc_visit_thread_variable(heap->base.libc, add_thread_cache, &heap->base);
    if (heap->stack_memory.count == 0 && target->threads.count > 0)
        heap->has_unknown_caches |= seems_to_have_cache(heap, target->threads.items);
    heap->has_unknown_caches &= !target_is_moving(target); // then all is in doubt anyway
    if (heap->has_unknown_caches)
        warning_add("jemalloc's caches of freed blocks could not be read for every thread, so "
                    "freed memory cannot be told from live memory");
}

// Only the stacks for the class are read, since a process may have thousands of threads.
static bool is_cached(struct jemalloc *heap, uint64_t block, unsigned class)
{
    for (size_t i = 0; !heap->has_class[class] && i < heap->stacks.count; i++) {
        const struct cache_stack *stack = &heap->stacks.items[i];
        uint64_t cached;
        for (uint64_t at = stack->cached.start;
             (class == CLASS_LIMIT || stack->place == class) && at < stack->cached.end;
             at += WORD_SIZE)
            if (target_read_word(heap->base.target, at, &cached))
                address_set_add(stack->is_empty ? &heap->in_transit : &heap->cached, cached);
    }
    heap->has_class[class] = true;
    return address_set_has(&heap->cached, block);
}

static struct heap_block block_at(struct allocator *allocator, uint64_t address)
{
    struct jemalloc *heap = jemalloc_of(allocator);
    struct page_run run = page_map_run_at(&heap->map, allocator, address);
    uint64_t record = extent_address(run.entry), size = run.range.end - run.range.start;
    struct extent extent;
    if (!run.entry || !target_read(allocator->target, record, &extent, sizeof(extent)))
        return (struct heap_block){HEAP_UNKNOWN};
    if (!is_active(heap, extent))
        return (struct heap_block){HEAP_FREE, run.range.start, size};
    unsigned class = size_class(heap, extent);
    if (class >= CLASS_LIMIT) // it is on its way from one state to another
        return (struct heap_block){HEAP_FREE, run.range.start, size};

    // A large block starts at a random place in its first page. One that was sampled for a
    // profile may be small in truth.
    struct heap_block block = {HEAP_ALLOCATED, extent.address, run.range.end - extent.address};
    uint64_t usable = class_size(heap, class);
    if (extent.bits & EXTENT_IS_SLAB) {
        uint64_t index = (address - run.range.start) / usable, word;
        block = (struct heap_block){HEAP_ALLOCATED, run.range.start + index * usable, usable};
        if (!target_read_word(allocator->target, record + EXTENT_BITMAP + index / 64 * WORD_SIZE,
                              &word))
            return (struct heap_block){HEAP_UNKNOWN};
        if (word >> (index % 64) & 1)
            block.status = HEAP_FREE;
        // A new slab is entered in the map before its bitmap is written.
        if (record != heap->checked_slab)
            heap->is_checked_slab_new = !is_consistent(heap, run.entry, extent, run.range);
        heap->checked_slab = record;
        block.may_be_in_transit = heap->is_checked_slab_new;
    } else {
        class = CLASS_LIMIT;
        if (address < block.start)
            return (struct heap_block){HEAP_FREE, run.range.start, block.start - run.range.start};
    }
    block.slack = block.size - min_u64(usable, block.size) + max_u64(usable / 5, heap->quantum);
    find_stacks(heap);
    if (block.status == HEAP_ALLOCATED && is_cached(heap, block.start, class))
        block.status = HEAP_FREE;
    block.may_be_in_transit |= address_set_has(&heap->in_transit, block.start);
    return block.status == HEAP_ALLOCATED && heap->has_unknown_caches
               ? (struct heap_block){HEAP_UNKNOWN}
               : block;
}

// A stack keeps its pointer to a block that it has handed out.
static void own_ranges(struct allocator *allocator, struct range_vector *out)
{
    struct jemalloc *heap = jemalloc_of(allocator);
    find_stacks(heap);
    vector_each (memory, &heap->stack_memory)
        vector_push(out, *memory);
}

// Records lie in "base blocks", which are aligned, and start with their size and an extent that
// describes what is left of them.
static bool is_own_pointer(const struct allocator *allocator, struct reader *reader,
                           uint64_t source, __attribute__((unused)) uint64_t value)
{
    struct {
        uint64_t size, next;
        struct extent rest;
    } header;
    if (page_map_entry(&jemalloc_of(allocator)->map, reader, source))
        return false;
    for (uint64_t block = align_down(source, BASE_BLOCK_ALIGNMENT);
         source - block < BASE_BLOCK_LIMIT && reader_read(reader, block, &header, sizeof(header));
         block -= BASE_BLOCK_ALIGNMENT)
        if (header.size % BASE_BLOCK_ALIGNMENT == 0 && header.rest.address - block <= header.size &&
            header.rest.address + header.rest.size == block + header.size)
            return source - block < header.size;
    return false;
}

const struct allocator_ops jemalloc_allocator = {
    .name = "jemalloc",
    .prefixes = (const char *const[]){"je_", "_rjem_", NULL},
    .leaves_freed_blocks_whole = true,
    .find = find,
    .forget = forget,
    .block_at = block_at,
    .own_ranges = own_ranges,
    .is_own_pointer = is_own_pointer,
};
