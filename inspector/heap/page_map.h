// Which run of pages holds an address? jemalloc, tcmalloc and mimalloc 3 each answer that with a
// table of two or three levels, whose entries lead to the record of a run.
#pragma once

#include "heap/allocator.h"

struct page_run {
    struct range range;
    uint64_t entry; // 0 if there is no such run
};

struct page_map {
    uint64_t root;
    struct page_map_shape {
        unsigned page_shift, leaf_bits;
        unsigned middle_bits; // 0 if there are only two levels
        unsigned entry_size;  // in a leaf; its first word is what counts
    } shape;
    // The addresses that an entry's record covers. False if the entry is stale.
    bool (*read_run)(struct allocator *allocator, uint64_t entry, struct range *out);
    struct page_run last;
    struct {
        VECTOR_OF(struct page_run);
    } far; // sorted: those that it took a long search to find
};

// The entry for an address's own page, or 0. From any thread.
uint64_t page_map_entry(const struct page_map *map, struct reader *reader, uint64_t address);

// The run that holds an address. A large one has entries for only some of its pages, so this may
// search backwards.
struct page_run page_map_run_at(struct page_map *map, struct allocator *allocator,
                                uint64_t address);

void page_map_forget(struct page_map *map);

// Whether a global pointer may be the last entry of a root, which is followed by many empty ones.
bool may_end_root(const struct global_pointer_vector *globals, const struct global_pointer *global);

// Sets the root, given that one of its entries leads towards an address.
void page_map_place_root(struct page_map *map, uint64_t entry_address, uint64_t address);
