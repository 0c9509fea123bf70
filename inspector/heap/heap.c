// Which allocators does the program use? Each question goes to them in turn, since a program can
// have two: one for operator new, say, and the C library's for the rest.
#include "base/verbose.h"
#include "base/warning.h"
#include "heap/allocator.h"

extern const struct allocator_ops glibc_allocator, musl_allocator, jemalloc_allocator,
    tcmalloc_allocator, mimalloc2_allocator, mimalloc3_allocator;

static const struct allocator_ops *const known[] = {
    &glibc_allocator,    &musl_allocator,      &jemalloc_allocator,
    &tcmalloc_allocator, &mimalloc2_allocator, &mimalloc3_allocator,
};

enum {
    MODULE_DATA_LIMIT = 64 * MIB, // of each module, searched for an allocator's globals
    READ_SIZE = 64 * KIB,
};

struct heap {
    struct target *target;
    struct libc *libc;
    bool allows_shortcuts;
    // The search for replacements reads every module's data, so it waits until it is needed.
    bool has_sought_standard, has_sought_replacements;
    uint64_t module_generation;
    struct {
        VECTOR_OF(struct allocator *);
    } allocators;
    struct allocator *previewing; // kept apart, since that list may grow during a scan
    struct range_vector own;      // sorted
};

struct heap *heap_create(struct target *target, struct libc *libc)
{
    struct heap *heap = NEW(struct heap);
    heap->target = target;
    heap->libc = libc;
    return heap;
}

static void drop_allocators(struct heap *heap)
{
    vector_each (allocator, &heap->allocators) {
        (*allocator)->ops->forget(*allocator);
        free(*allocator);
    }
    vector_deinit(&heap->allocators);
    heap->has_sought_standard = heap->has_sought_replacements = false;
}

void heap_forget(struct heap *heap)
{
    vector_each (allocator, &heap->allocators)
        (*allocator)->ops->forget(*allocator);
    vector_deinit(&heap->own);
    // The program may not have allocated anything yet.
    if (heap->allocators.count == 0)
        drop_allocators(heap);
}

void heap_destroy(struct heap *heap)
{
    drop_allocators(heap);
    vector_deinit(&heap->own);
    free(heap);
}

void heap_allow_shortcuts(struct heap *heap, bool allowed)
{
    heap->allows_shortcuts = allowed;
}

void module_data_ranges(const struct target *target, const struct module *module,
                        struct range_vector *out)
{
    uint64_t left = MODULE_DATA_LIMIT;
    const struct region *region = vector_floor(&target->regions, start, module->start);
    for (region = region ?: target->regions.items;
         region && region <= vector_last(&target->regions) && region->start < module->end;
         region++) {
        uint64_t start = max_u64(region->start, module->start);
        uint64_t end = min_u64(min_u64(region->end, module->end), start + left);
        if (!region->writable || start >= end)
            continue;
        vector_push(out, (struct range){start, end});
        left -= end - start;
    }
}

static void read_globals(struct target *target, const struct module *module,
                         struct global_pointer_vector *out)
{
    SCOPED(vector_deinit) struct range_vector data = {0};
    SCOPED_FREE uint64_t *words = must_allocate_pages(READ_SIZE / PAGE_BYTES);
    module_data_ranges(target, module, &data);
    vector_each (range, &data) {
        for (uint64_t at = range->start; at < range->end; at += READ_SIZE) {
            size_t size = target_read_block(target, at, words, min_u64(READ_SIZE, range->end - at));
            for (size_t i = 0; i < size / WORD_SIZE; i++) {
                if (words[i] == 0 || words[i] - module->start < module->end - module->start)
                    continue;
                const struct region *region = target_region_at(target, words[i]);
                if (region && region->writable && !target_module_at(target, words[i]))
                    vector_push(out, (struct global_pointer){at + i * WORD_SIZE, words[i]});
            }
        }
    }
}

// Tries the C libraries' own allocators if there are no globals, and else the others.
static bool seek_in(struct heap *heap, struct module *module,
                    const struct global_pointer_vector *globals)
{
    size_t before = heap->allocators.count;
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        struct allocator base = {known[i], heap->target, heap->libc, module};
        struct allocator *found =
            !known[i]->prefixes == !globals ? known[i]->find(base, globals) : NULL;
        if (!found)
            continue;
        vector_push(&heap->allocators, found);
        verbose("allocator: %s%s%s, in %s", known[i]->name, found->version ? " " : "",
                found->version ?: "", module->path);
    }
    return heap->allocators.count > before;
}

static void seek_standard(struct heap *heap)
{
    if (heap->module_generation != heap->target->module_generation)
        drop_allocators(heap);
    if (heap->has_sought_standard)
        return;
    heap->has_sought_standard = true;
    heap->module_generation = heap->target->module_generation;
    struct module *module = libc_module(heap->libc);
    if (module)
        seek_in(heap, module, NULL);
}

static void seek_replacements(struct heap *heap)
{
    seek_standard(heap);
    if (heap->has_sought_replacements)
        return;
    heap->has_sought_replacements = true;
    const char *suspect = NULL;
    vector_each (module, &heap->target->modules) {
        if (*module != heap->target->program && module_is_runtime(*module))
            continue;
        SCOPED(vector_deinit) struct global_pointer_vector globals = {0};
        read_globals(heap->target, *module, &globals);
        if (!seek_in(heap, *module, &globals) && *module != heap->target->program &&
            strstr(path_name((*module)->path), "malloc"))
            suspect = path_name((*module)->path);
    }
    if (heap->allocators.count > 0)
        return;
    verbose("allocator: not recognised");
    if (suspect)
        warning_add("the records of %s have a layout that coro does not know, so freed memory "
                    "cannot be told from live memory",
                    suspect);
}

static bool is_read_in_part(const struct target *target)
{
    return target->is_rehearsing || target->is_searched_in_part;
}

static struct heap_block find_block(struct heap *heap, uint64_t address, bool starts_block)
{
    seek_standard(heap);
    for (size_t i = 0;; i++) {
        if (i == heap->allocators.count && !heap->has_sought_replacements &&
            target_region_at(heap->target, address) && !target_module_at(heap->target, address) &&
            !libc_stack_owner(heap->libc, address))
            seek_replacements(heap);
        if (i == heap->allocators.count)
            return (struct heap_block){HEAP_UNKNOWN};
        struct allocator *allocator = heap->allocators.items[i];
        allocator->allows_shortcuts = heap->allows_shortcuts || is_read_in_part(heap->target);
        struct heap_block block = starts_block && allocator->ops->block_from
                                      ? allocator->ops->block_from(allocator, address)
                                      : allocator->ops->block_at(allocator, address);
        if (block.status != HEAP_UNKNOWN)
            return block;
    }
}

struct heap_block heap_block_at(struct heap *heap, uint64_t address)
{
    return find_block(heap, address, false);
}

struct heap_block heap_block_from(struct heap *heap, uint64_t start)
{
    return find_block(heap, start, true);
}

bool heap_is_readable(struct heap *heap)
{
    seek_standard(heap);
    if (heap->allocators.count == 0)
        seek_replacements(heap);
    return heap->allocators.count > 0;
}

bool heap_leaves_freed_blocks_whole(const struct heap *heap)
{
    vector_each (allocator, &heap->allocators)
        if ((*allocator)->ops->leaves_freed_blocks_whole)
            return true;
    return false;
}

static bool has_prefix(const struct allocator_ops *ops, const char *symbol)
{
    for (const char *const *prefix = ops->prefixes; prefix && *prefix; prefix++)
        if (starts_with(symbol, *prefix))
            return true;
    return false;
}

bool is_operator_delete(const char *symbol)
{
    return starts_with(symbol, "_ZdlPv") || starts_with(symbol, "_ZdaPv");
}

bool heap_has_function(struct heap *heap, const char *symbol, uint64_t address)
{
    const struct module *module = target_module_at(heap->target, address);
    // A library that exports operator delete, and holds an allocator, has it for that purpose.
    bool is_exported = module != heap->target->program && is_operator_delete(symbol);
    bool may_be = is_exported && !module_is_runtime(module);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        may_be |= has_prefix(known[i], symbol);
    if (!may_be)
        return false;
    seek_replacements(heap);
    vector_each (allocator, &heap->allocators)
        if ((*allocator)->module == module &&
            (is_exported || has_prefix((*allocator)->ops, symbol)))
            return true;
    return false;
}

void heap_find_own_pointers(struct heap *heap)
{
    seek_replacements(heap);
    heap->own.count = 0;
    vector_each (allocator, &heap->allocators)
        if ((*allocator)->ops->own_ranges)
            (*allocator)->ops->own_ranges(*allocator, &heap->own);
    vector_sort(&heap->own, compare_leading_u64);
}

bool heap_is_own_pointer(const struct heap *heap, struct reader *reader, uint64_t source,
                         uint64_t value)
{
    const struct range *own = vector_floor(&heap->own, start, source);
    if (own && source < own->end)
        return true;
    vector_each (allocator, &heap->allocators)
        if ((*allocator)->ops->is_own_pointer &&
            (*allocator)->ops->is_own_pointer(*allocator, reader, source, value))
            return true;
    return false;
}

void heap_begin_previews(struct heap *heap)
{
    seek_standard(heap);
    vector_each (allocator, &heap->allocators)
        if ((*allocator)->ops->preview)
            heap->previewing = *allocator;
    if (heap->previewing)
        heap->previewing->ops->begin_previews(heap->previewing);
}

void heap_preview(struct heap *heap, struct reader *reader, struct range block,
                  struct heap_block_vector *asked)
{
    if (heap->previewing && !is_read_in_part(heap->target))
        heap->previewing->ops->preview(heap->previewing, reader, block, asked);
}

void heap_end_previews(struct heap *heap)
{
    if (heap->previewing)
        heap->previewing->ops->end_previews(heap->previewing);
    heap->previewing = NULL;
}
