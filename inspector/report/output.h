// Buffered results, on their way to a file, a terminal or GDB.
#pragma once

#include "base/text.h"

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_FUNCTION,
    STYLE_FILE,
    STYLE_ADDRESS,
    STYLE_VARIABLE,
    STYLE_LABEL,
    STYLE_FAINT,
    STYLE_ALERT,
    STYLE_COUNT,
};

struct output {
    // False if the bytes cannot be delivered; `failed` is then set and the rest is dropped.
    bool (*deliver)(struct output *output, const char *bytes, size_t size);
    int descriptor;
    // If set, it is called once, before the first delivery, to say what must be read first.
    void (*preface)(void *context);
    void *preface_context;
    // An ANSI sequence, or NULL, for each style. NULL for no colour.
    const char *const *palette;
    size_t width;         // at which long values break into lines; 0 for never
    unsigned value_depth; // from --depth; 0 for the usual one
    // While set, nothing is delivered: a slow reader must not keep the target paused.
    bool is_held;
    bool failed;
    int failure; // errno, when it failed
    struct text buffer;
};

extern const char *const terminal_palette[STYLE_COUNT];

// The descriptor stays the caller's.
struct output output_to_descriptor(int descriptor);
void output_flush(struct output *output);
// Flushes first.
void output_deinit(struct output *output);

// These take the product's own text, or text that is already escaped.
void output_bytes(struct output *output, const char *bytes, size_t size);
void output_string(struct output *output, const char *string);
void output_format(struct output *output, const char *format, ...) PRINTF_LIKE(2, 3);
void output_decimal(struct output *output, uint64_t number);
void output_hex(struct output *output, uint64_t number); // with "0x"
void output_spaces(struct output *output, size_t count);

// Takes text from the target, and escapes it. Returns the columns that it fills.
size_t output_styled(struct output *output, enum style style, const char *untrusted);
// Likewise, then pads it to a width and adds the gap before the next column.
void output_column(struct output *output, enum style style, const char *untrusted, size_t width);
// These print the suffix of a coroutine that shares its address.
void output_plain_address(struct output *output, uint64_t address);
void output_address(struct output *output, uint64_t address);
