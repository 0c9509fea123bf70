// The Redis protocol (RESP 2): requests from bytes, and replies to bytes.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    REQUEST_SIZE_LIMIT = 16 << 20,
    INLINE_SIZE_LIMIT = 64 << 10,
    ARGUMENT_LIMIT = 64 << 10,
};

// Start from {0}. After a failure to grow it takes nothing more.
struct buffer {
    char *bytes;
    size_t size, capacity;
    bool failed;
};

bool buffer_reserve(struct buffer *buffer, size_t extra);
// Removes the first bytes, and gives back the memory of a large buffer that is left empty.
void buffer_drop(struct buffer *buffer, size_t count);

// It may hold NULs, and has one more after its end.
struct word {
    char *text;
    size_t size;
};

// Start from {0}, and free `words`. They point into the parsed bytes.
struct request {
    struct word *words;
    size_t count, capacity;
    const char *complaint; // why the bytes are no request
};

// Returns how many bytes the first request takes; 0 if it has not all come, or is complained of.
size_t parse_request(char *bytes, size_t size, struct request *request);

void reply_line(struct buffer *out, char type, const char *text);
void reply_number(struct buffer *out, char type, long long number);
void reply_word(struct buffer *out, struct word word);
