#include "base/map.h"
#include "target/backend.h"

enum {
    SLOT_COUNT = 512,
    READ_AHEAD_LIMIT = 32,           // pages
    STRETCH = 32 * MIB / PAGE_BYTES, // pages
    UNCACHED_SIZE = 16 * KIB,
};

struct slot {
    uint64_t tag;  // the page's number plus one, so that zeros are an empty slot
    uint32_t size; // how much of the page could be read
    uint32_t run;  // how many pages were read with it
};

// Direct-mapped, so that neighbouring pages have neighbouring slots and one read fills several.
struct reader_cache {
    struct slot slots[SLOT_COUNT];
    uint8_t *pages;
    const uint8_t *loan;
    uint64_t loan_start, loan_size;
};

struct reader *reader_create(struct target *target)
{
    struct reader *reader = NEW(struct reader);
    reader->target = target;
    reader->cache = NEW(struct reader_cache);
    reader->cache->pages = must_allocate_pages(SLOT_COUNT);
    return reader;
}

void reader_destroy(struct reader *reader)
{
    if (!reader)
        return;
    free(reader->cache->pages);
    free(reader->cache);
    free(reader);
}

static void set_window(struct reader *reader, uint64_t address, const void *bytes, size_t size)
{
    reader->window = bytes;
    reader->window_start = address;
    reader->window_size = size;
}

void reader_lend(struct reader *reader, uint64_t address, const void *bytes, size_t size)
{
    reader->cache->loan = bytes;
    reader->cache->loan_start = address;
    reader->cache->loan_size = size;
    set_window(reader, address, bytes, size);
}

void reader_forget(struct reader *reader)
{
    memset(reader->cache->slots, 0, sizeof(reader->cache->slots));
    reader_lend(reader, 0, NULL, 0);
}

// Allocators keep their records at the same offset in each large piece of memory, so each stretch
// of pages starts at a slot of its own.
static size_t slot_of(uint64_t page)
{
    return (page + hash_scramble(page / STRETCH)) % SLOT_COUNT;
}

static struct slot *cached_slot(struct reader_cache *cache, uint64_t page)
{
    struct slot *slot = &cache->slots[slot_of(page)];
    return slot->tag == page + 1 && slot->tag != 0 ? slot : NULL;
}

static uint8_t *page_bytes(struct reader_cache *cache, uint64_t page)
{
    return cache->pages + slot_of(page) * PAGE_BYTES;
}

static void fill(struct reader *reader, struct range pages, uint32_t run)
{
    size_t left = target_read_block(reader->target, pages.start * PAGE_BYTES,
                                    page_bytes(reader->cache, pages.start),
                                    (pages.end - pages.start) * PAGE_BYTES);
    // Nothing is known of the pages after the first that failed.
    bool known = true;
    for (uint64_t page = pages.start; page < pages.end; page++) {
        uint32_t size = min_u64(left, PAGE_BYTES);
        reader->cache->slots[slot_of(page)] = (struct slot){known ? page + 1 : 0, size, run};
        known = size == PAGE_BYTES;
        left -= size;
    }
}

// A miss beside a cached page continues a walk, up or down, so it reads twice as far as the last
// one did. Several walks can go on at once, since the slots hold all the state.
static void read_ahead(struct reader *reader, uint64_t page)
{
    const struct slot *below = cached_slot(reader->cache, page - 1);
    const struct slot *above = cached_slot(reader->cache, page + 1);
    if (!below == !above)
        return;
    const struct region *region = target_region_at(reader->target, page * PAGE_BYTES);
    if (!region)
        return;
    uint32_t run = min_u64(2 * (below ? below : above)->run, READ_AHEAD_LIMIT);
    // One read can fill only slots that lie side by side.
    uint64_t first = page - min_u64(slot_of(page), page % STRETCH);
    uint64_t end = page + min_u64(SLOT_COUNT - slot_of(page), STRETCH - page % STRETCH);
    struct range pages = {page, page + 1};
    if (below)
        pages.end = min_u64(min_u64(page + run, end), region->end / PAGE_BYTES);
    else
        pages.start =
            max_u64(max_u64(page + 1 - min_u64(run, page + 1), first), region->start / PAGE_BYTES);
    if (pages.start < pages.end)
        fill(reader, pages, run);
}

// Narrows the window too, so that a read of the next piece comes here again.
static void note_piece(struct reader *reader, uint64_t address)
{
    uint64_t start = align_down(address, MEMORY_PIECE), skipped = start - reader->window_start;
    if (skipped >= reader->window_size)
        return;
    set_window(reader, start, reader->window + skipped,
               min_u64(reader->window_size - skipped, MEMORY_PIECE));
    target_note(reader->target, (struct range){start, start + MEMORY_PIECE});
}

// Moves the window over an address, and returns how many bytes it holds from there on.
static uint64_t move_window(struct reader *reader, uint64_t address)
{
    struct reader_cache *cache = reader->cache;
    struct target *target = reader->target;
    struct range lent;
    const uint8_t *bytes;
    if (address - cache->loan_start < cache->loan_size) {
        set_window(reader, cache->loan_start, cache->loan, cache->loan_size);
    } else if (target->backend->lend && !architecture.tag_mask &&
               (bytes = target->backend->lend(target, address, &lent))) {
        set_window(reader, lent.start, bytes, lent.end - lent.start);
    } else {
        uint64_t page = address / PAGE_BYTES;
        if (!cached_slot(cache, page))
            read_ahead(reader, page);
        if (!cached_slot(cache, page))
            fill(reader, (struct range){page, page + 1}, 1);
        set_window(reader, page * PAGE_BYTES, page_bytes(cache, page),
                   cache->slots[slot_of(page)].size);
        if (target->is_rehearsing)
            note_piece(reader, address);
    }
    uint64_t offset = address - reader->window_start;
    return offset < reader->window_size ? reader->window_size - offset : 0;
}

bool reader_read_outside_window(struct reader *reader, uint64_t address, void *out, size_t size)
{
    if (size >= UNCACHED_SIZE)
        return target_read_block(reader->target, address, out, size) == size;
    for (size_t done = 0, part; done < size; done += part) {
        part = min_u64(move_window(reader, address + done), size - done);
        if (part == 0)
            return false;
        memcpy((char *)out + done, reader->window + (address + done - reader->window_start), part);
    }
    return true;
}

uint64_t reader_view(struct reader *reader, uint64_t address, const uint64_t **out)
{
    uint64_t size = move_window(reader, address);
    *out = size ? (const void *)(reader->window + (address - reader->window_start)) : NULL;
    return size;
}

enum string_end reader_string(struct reader *reader, uint64_t address, size_t limit,
                              struct text *out)
{
    for (;;) {
        uint64_t available = move_window(reader, address);
        if (available == 0)
            return STRING_UNREADABLE;
        const char *chars = (const char *)reader->window + (address - reader->window_start);
        size_t length = strnlen(chars, min_u64(available, limit));
        text_append_bytes(out, chars, length);
        if (length < available)
            return chars[length] == '\0' ? STRING_WHOLE : STRING_TOO_LONG;
        address += length;
        limit -= length;
    }
}
