// One thread's cached view of the target's memory.
#pragma once

#include <string.h>

#include "base/text.h"

struct target;

struct reader {
    // Reads inside the window cost one comparison. It is the page last read, or a lent block.
    const uint8_t *window;
    uint64_t window_start, window_size;
    struct target *target;
    struct reader_cache *cache;
};

// The target must outlive the reader.
struct reader *reader_create(struct target *target);
void reader_destroy(struct reader *reader);

// Lends a block that the caller has already read, to serve reads until the next loan.
// A size of 0 takes it back.
void reader_lend(struct reader *reader, uint64_t address, const void *bytes, size_t size);

// Drops what is cached, because the target's memory may have changed.
void reader_forget(struct reader *reader);

bool reader_read_outside_window(struct reader *reader, uint64_t address, void *out, size_t size);

// False unless every byte was read.
static inline bool reader_read(struct reader *reader, uint64_t address, void *out, size_t size)
{
    uint64_t offset = address - reader->window_start;
    if (offset >= reader->window_size || size > reader->window_size - offset)
        return reader_read_outside_window(reader, address, out, size);
    memcpy(out, reader->window + offset, size);
    return true;
}

static inline bool reader_word(struct reader *reader, uint64_t address, uint64_t *out)
{
    return reader_read(reader, address, out, sizeof(*out));
}

// Shows the memory from an aligned address on, with no copy, until the reader is next used. Returns
// how many bytes there are: the rest of a lent block, or else perhaps few or none.
uint64_t reader_view(struct reader *reader, uint64_t address, const uint64_t **out);

enum string_end {
    STRING_WHOLE,
    STRING_TOO_LONG,
    STRING_UNREADABLE,
};

// Appends the bytes before the NUL, as they are, and `limit` at most.
enum string_end reader_string(struct reader *reader, uint64_t address, size_t limit,
                              struct text *out);
