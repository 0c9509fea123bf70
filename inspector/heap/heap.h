// What glibc's malloc knows of an address, read from its own records with no debug info.
// For the main thread. It describes one pause of the target: heap_forget() it afterwards.
#pragma once

#include "target/target.h"

enum heap_status {
    HEAP_UNKNOWN, // not glibc malloc's memory, or its records there are damaged
    HEAP_ALLOCATED,
    HEAP_FREE, // in a bin, a thread's cache or the top of a heap
};

struct heap_block {
    enum heap_status status;
    // What malloc() returned and its usable size; for free memory, the whole free run.
    uint64_t start, size;
};

// Reads nothing until it is first asked. The target must outlive it.
struct heap *heap_create(struct target *target);
void heap_destroy(struct heap *heap);
void heap_forget(struct heap *heap);

// The block that holds an address. This walks the heap up to there, once, so a stale header in
// reused memory cannot mislead it. Asking in rising order is quickest.
struct heap_block heap_block_at(struct heap *heap, uint64_t address);

// A scan can show the heap its blocks, which spares the walk a second read. Between these two
// calls, heap_preview() may be called from any thread, with a reader that holds the block.
void heap_begin_previews(struct heap *heap);
void heap_preview(struct heap *heap, struct reader *reader, struct range block);
void heap_end_previews(struct heap *heap);

// While this is set, a block that starts at the address is judged by its neighbours alone, if the
// walk to it would be long. That suits an address that a live frame points to.
void heap_allow_shortcuts(struct heap *heap, bool allowed);

// The name of a library that has replaced malloc, such as "jemalloc", or NULL.
const char *heap_foreign_allocator(struct heap *heap);
