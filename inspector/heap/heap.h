// Is this address allocated? Read from the allocator's own records, with no debug info; callers
// never learn which allocator it is. For the main thread, unless noted. It describes one pause of
// the target: heap_forget() it afterwards.
#pragma once

#include "libc/libc.h"

enum heap_status {
    HEAP_UNKNOWN, // not the memory of an allocator that is known, or its records there are damaged
    HEAP_ALLOCATED,
    HEAP_FREE, // which includes the threads' caches
};

struct heap_block {
    enum heap_status status;
    // What malloc() returned and its usable size; for free memory, a free run that holds it.
    uint64_t start, size;
    uint64_t slack;         // the most by which that size may exceed what was asked for
    bool may_be_in_transit; // a running thread may be moving it into its cache of free blocks
};

// Reads nothing until it is first asked. Both must outlive it.
struct heap *heap_create(struct target *target, struct libc *libc);
void heap_destroy(struct heap *heap);
void heap_forget(struct heap *heap);

// The block that holds an address. Asking in rising order is quickest.
struct heap_block heap_block_at(struct heap *heap, uint64_t address);

// The same, for an address where a block should start whose first two words are the program's own
// data, as a frame's are. That can be told from fewer reads. If no block starts there, the answer
// may be HEAP_FREE even where the memory is now part of another.
struct heap_block heap_block_from(struct heap *heap, uint64_t start);

struct heap_block_vector {
    VECTOR_OF(struct heap_block);
};

// A scan can show the heap its blocks, which spares a second read of them. Between these two calls,
// heap_preview() may be called from any thread, with a reader that holds the block.
// `asked` may be NULL. Each item is HEAP_UNKNOWN, with an address as its start. If what is shown is
// enough to tell that the address is allocated, it becomes the answer of heap_block_at() with
// shortcuts allowed.
void heap_begin_previews(struct heap *heap);
void heap_preview(struct heap *heap, struct reader *reader, struct range block,
                  struct heap_block_vector *asked);
void heap_end_previews(struct heap *heap);

// While this is set, a block is judged by its neighbours alone, where the exact way is a long walk.
// That is always so for a live process that is read only in part. For an address inside a block,
// the status is then right, but the start may be that of an older block that was merged into it.
void heap_allow_shortcuts(struct heap *heap, bool allowed);

// Whether the program uses an allocator whose records can be read. If not, all is HEAP_UNKNOWN.
bool heap_is_readable(struct heap *heap);

// Whether an allocator that has been met so far writes nothing to a block that is freed.
bool heap_leaves_freed_blocks_whole(const struct heap *heap);

// Whether a symbol is one of the global forms, for an object or an array.
bool is_operator_delete(const char *symbol);

// Whether a function belongs to such an allocator that has taken the place of the C library's.
bool heap_has_function(struct heap *heap, const char *symbol, uint64_t address);

// Whether the word at `source` is part of the allocator's records, and so keeps nothing alive. Any
// thread may ask, with its own reader, once heap_find_own_pointers() has been called in this pause.
void heap_find_own_pointers(struct heap *heap);
bool heap_is_own_pointer(const struct heap *heap, struct reader *reader, uint64_t source,
                         uint64_t value);
