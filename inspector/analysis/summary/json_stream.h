// Reads a large JSON text a value at a time, so that only one of them is ever in memory. The caller
// steps over the brackets and commas of the outer levels; jansson parses all else.
#pragma once

#include <iconv.h>
#include <jansson.h>
#include <stdio.h>

#include "base/error.h"
#include "base/text.h"

enum {
    // Of one value: room for a coroutine that a million others await.
    JSON_VALUE_LIMIT = 32 * MIB
};

struct json_stream {
    const char *path; // borrowed
    FILE *file;
    iconv_t decoder; // for UTF-16, which PowerShell writes; or NULL
    char undecoded[4];
    size_t undecoded_size;
    struct text window;
    size_t position; // in the window
    uint64_t line;   // at the start of the window
    uint64_t bytes_read;
    bool has_ended;
    int read_error; // errno
};

// Close it even if this fails.
MUST_CHECK struct error *json_stream_open(struct json_stream *stream, const char *path);
void json_stream_close(struct json_stream *stream);

// The next character that is not white space, or EOF. It is not taken.
int json_stream_peek(struct json_stream *stream);
// Takes that character if it is the one given.
bool json_stream_take(struct json_stream *stream, char character);

// The caller releases the value with json_decref().
MUST_CHECK struct error *json_stream_value(struct json_stream *stream, json_t **out);

// An error that names the file and the current line.
MUST_CHECK struct error *json_stream_error(const struct json_stream *stream, const char *problem);
