// A growing string. Start from {0}; after any append, `chars` ends with a NUL.
#pragma once

#include <stdarg.h>

#include "base/macros.h"

struct text {
    char *chars;
    size_t length, capacity;
};

void text_deinit(struct text *text);
void text_append(struct text *text, const char *string);
void text_append_bytes(struct text *text, const void *bytes, size_t size);
void text_append_char(struct text *text, char character);
void text_format(struct text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_vformat(struct text *text, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
// In a function whose `...` follows `format`: appends what those arguments give.
#define text_format_rest(text, format)                                                             \
    do {                                                                                           \
        va_list rest;                                                                              \
        va_start(rest, format);                                                                    \
        text_vformat(text, format, rest);                                                          \
        va_end(rest);                                                                              \
    } while (0)
void text_truncate(struct text *text, size_t length);

// Appends untrusted bytes so that they stay text on a terminal: valid, printable UTF-8 is kept,
// and all else becomes a C escape. A `quote` other than 0 is escaped too, as is the backslash.
void text_append_escaped(struct text *text, const void *bytes, size_t size, char quote);

// Never NULL; valid until the text next changes.
static inline const char *text_string(const struct text *text)
{
    return text->chars ? text->chars : "";
}

// The length of the UTF-8 character that starts the bytes, or 0 if there is none.
size_t decode_character(const void *bytes, size_t size, uint32_t *out, bool *is_printable);

// The length of the printable UTF-8 character that starts the bytes, or 0 if there is none.
size_t printable_length(const void *bytes, size_t size);

bool starts_with(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);
// NULL equals only NULL.
bool same_string(const char *a, const char *b);
// The part of a path after its last slash.
const char *path_name(const char *path);
// In a UTF-8 string.
size_t count_characters(const char *string);
// "s", unless the count is one.
const char *plural(uint64_t count);
// Appends "SIGSEGV", or "signal 42" for one with no name.
void format_signal(int number, struct text *out);
