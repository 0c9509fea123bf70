// What must be known of an allocator, as a table of functions. Private to this folder.
#pragma once

#include "heap/heap.h"

// A word in a module's data that points to anonymous memory. An allocator starts from such a word.
struct global_pointer {
    uint64_t address, value;
};

struct global_pointer_vector {
    VECTOR_OF(struct global_pointer);
};

// An allocator embeds this in its own state, which lasts while its module stays loaded.
struct allocator {
    const struct allocator_ops *ops;
    struct target *target;
    struct libc *libc;
    struct module *module;
    const char *version;   // as far as the layout tells; may be NULL
    bool allows_shortcuts; // for the question in hand
};

// Those after block_at() may be NULL.
struct allocator_ops {
    const char *name;
    // Of its functions' symbols; ends with NULL. NULL for a C library's own, which is looked for
    // first, and with no global pointers.
    const char *const *prefixes;
    bool leaves_freed_blocks_whole;
    // If the module holds this allocator, and it has been used: its state, made with `base`.
    // Checks the layout as it reads, so that an unknown version gives NULL.
    struct allocator *(*find)(struct allocator base, const struct global_pointer_vector *globals);
    // Drops all that may change when the target runs. The state is released with free() after it.
    void (*forget)(struct allocator *allocator);
    struct heap_block (*block_at)(struct allocator *allocator, uint64_t address);
    // Where heap_block_from() can be answered with less reading than that.
    struct heap_block (*block_from)(struct allocator *allocator, uint64_t start);

    // Appends the ranges, in any order, that hold its records and nothing of the program's.
    void (*own_ranges)(struct allocator *allocator, struct range_vector *out);
    // For records that are too many to list. From any thread.
    bool (*is_own_pointer)(const struct allocator *allocator, struct reader *reader,
                           uint64_t source, uint64_t value);

    void (*begin_previews)(struct allocator *allocator);
    void (*preview)(struct allocator *allocator, struct reader *reader, struct range block,
                    struct heap_block_vector *asked);
    void (*end_previews)(struct allocator *allocator);
};

// Appends a module's writable memory, up to a limit.
void module_data_ranges(const struct target *target, const struct module *module,
                        struct range_vector *out);
