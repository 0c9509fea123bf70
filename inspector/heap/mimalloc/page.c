#include "heap/mimalloc/page.h"

#include "heap/address_set.h"

enum {
    LIST_FLAG_BITS = 3, // in the head of the list that other threads add to
    BLOCK_ALIGNMENT = 16,
};

const char *const mi_prefixes[] = {"mi_", "_mi_", NULL};

void mi_free_blocks_deinit(struct mi_free_blocks *free_blocks)
{
    map_deinit(&free_blocks->read_pages);
    map_deinit(&free_blocks->blocks);
}

static bool is_block(const struct mi_page *page, uint64_t address)
{
    return (address - page->start) / page->block_size < page->reserved &&
           (address - page->start) % page->block_size == 0;
}

static uint64_t list_head(const struct mi_page *page, size_t list)
{
    return page->lists[list] & ~(uint64_t)LIST_FLAG_BITS;
}

bool mi_page_is_sound(const struct mi_page *page)
{
    if (page->block_size == 0 || page->block_size % WORD_SIZE != 0 || page->block_size >> 48 ||
        page->start == 0 || page->reserved == 0 || page->capacity > page->reserved ||
        page->used > page->reserved)
        return false;
    for (size_t list = 0; list < COUNT_OF(page->lists); list++)
        if (list_head(page, list) && !is_block(page, list_head(page, list)))
            return false;
    return true;
}

// Returns its length. `blocks` may be NULL.
static uint64_t follow_list(struct target *target, const struct mi_page *page, size_t list,
                            struct map *blocks)
{
    uint64_t length = 0;
    for (uint64_t block = list_head(page, list);
         length < page->reserved && is_block(page, block);) {
        length++;
        if (blocks)
            address_set_add(blocks, block);
        if (!target_read_word(target, block, &block))
            break;
    }
    return length;
}

bool mi_page_adds_up(struct target *target, const struct mi_page *page)
{
    return mi_page_is_sound(page) &&
           page->used + follow_list(target, page, 0, NULL) + follow_list(target, page, 1, NULL) ==
               page->capacity;
}

static bool is_free(struct target *target, struct mi_free_blocks *free_blocks,
                    const struct mi_page *page, uint64_t block)
{
    // Most blocks in use, and all suspended frames, are told by their first word alone.
    uint64_t word;
    if (!target_read_word(target, block, &word) || (word && !is_block(page, word)))
        return false;
    if (map_add(&free_blocks->read_pages, page->start))
        for (size_t list = 0; list < COUNT_OF(page->lists); list++)
            follow_list(target, page, list, &free_blocks->blocks);
    return address_set_has(&free_blocks->blocks, block);
}

struct heap_block mi_block_at(struct target *target, struct mi_free_blocks *free_blocks,
                              const struct mi_page *page, uint64_t address)
{
    uint64_t index = (address - page->start) / page->block_size, size = page->block_size;
    if (address < page->start || index >= page->reserved)
        return (struct heap_block){HEAP_FREE, align_down(address, WORD_SIZE), WORD_SIZE};
    uint64_t block = page->start + index * size;
    bool is_used = index < page->capacity && !is_free(target, free_blocks, page, block);
    // There are four sizes for each doubling. A block that is alone in its page fills its slices.
    return (struct heap_block){is_used ? HEAP_ALLOCATED : HEAP_FREE, block, size,
                               size / 4 + (page->reserved == 1 ? SLICE_SIZE : BLOCK_ALIGNMENT)};
}
