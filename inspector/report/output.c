#include "report/output.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/activity.h"
#include "base/address.h"
#include "base/progress.h"

enum {
    FLUSH_SIZE = 128 * KIB
};

// Functions, files, addresses and variables look as they do in GDB.
const char *const terminal_palette[STYLE_COUNT] = {
    [STYLE_HEADING] = "\033[1m",  [STYLE_FUNCTION] = "\033[33m", [STYLE_FILE] = "\033[32m",
    [STYLE_ADDRESS] = "\033[34m", [STYLE_VARIABLE] = "\033[36m", [STYLE_LABEL] = "\033[35m",
    [STYLE_FAINT] = "\033[2m",    [STYLE_ALERT] = "\033[1;31m",
};

static bool write_all(struct output *output, const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t written = write(output->descriptor, bytes, size);
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = output->descriptor, .events = POLLOUT}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return false;
        bytes += written > 0 ? written : 0;
        size -= written > 0 ? (size_t)written : 0;
    }
    return true;
}

struct output output_to_descriptor(int descriptor)
{
    return (struct output){.deliver = write_all, .descriptor = descriptor};
}

void output_flush(struct output *output)
{
    if (output->is_held || output->buffer.length == 0)
        return;
    activity_forbid_retry(true);
    progress_clear();
    if (output->preface)
        output->preface(output->preface_context);
    output->preface = NULL;
    if (!output->failed && !output->deliver(output, output->buffer.chars, output->buffer.length)) {
        output->failed = true;
        output->failure = errno;
    }
    text_truncate(&output->buffer, 0);
}

void output_deinit(struct output *output)
{
    output->is_held = false;
    output_flush(output);
    text_deinit(&output->buffer);
}

static void flush_if_full(struct output *output)
{
    if (output->buffer.length >= FLUSH_SIZE)
        output_flush(output);
}

void output_bytes(struct output *output, const char *bytes, size_t size)
{
    text_append_bytes(&output->buffer, bytes, size);
    flush_if_full(output);
}

void output_string(struct output *output, const char *string)
{
    output_bytes(output, string, strlen(string));
}

void output_format(struct output *output, const char *format, ...)
{
    text_format_rest(&output->buffer, format);
    flush_if_full(output);
}

// Several times quicker than printf, which matters for a million lines.
static inline void output_digits(struct output *output, uint64_t number, unsigned base)
{
    char digits[24], *first = digits + sizeof(digits);
    do
        *--first = "0123456789abcdef"[number % base];
    while (number /= base);
    output_bytes(output, first, (size_t)(digits + sizeof(digits) - first));
}

void output_decimal(struct output *output, uint64_t number)
{
    output_digits(output, number, 10);
}

void output_hex(struct output *output, uint64_t number)
{
    output_bytes(output, "0x", 2);
    output_digits(output, number, 16);
}

void output_spaces(struct output *output, size_t count)
{
    static const char spaces[] = "                                ";
    for (size_t step; (step = min_u64(count, sizeof(spaces) - 1)) > 0; count -= step)
        output_bytes(output, spaces, step);
}

static void output_begin_style(struct output *output, enum style style)
{
    if (output->palette && output->palette[style])
        output_string(output, output->palette[style]);
}

static void output_end_style(struct output *output, enum style style)
{
    if (output->palette && output->palette[style])
        output_string(output, "\033[m");
}

size_t output_styled(struct output *output, enum style style, const char *untrusted)
{
    if (!*untrusted)
        return 0;
    output_begin_style(output, style);
    size_t start = output->buffer.length;
    text_append_escaped(&output->buffer, untrusted, strlen(untrusted), 0);
    size_t columns = count_characters(output->buffer.chars + start);
    output_end_style(output, style);
    flush_if_full(output);
    return columns;
}

void output_column(struct output *output, enum style style, const char *untrusted, size_t width)
{
    size_t columns = output_styled(output, style, untrusted);
    output_spaces(output, (columns < width ? width - columns : 0) + 2);
}

void output_plain_address(struct output *output, uint64_t address)
{
    if (address_suffix(address))
        output_string(output, address_text(address).chars);
    else
        output_hex(output, address);
}

void output_address(struct output *output, uint64_t address)
{
    output_begin_style(output, STYLE_ADDRESS);
    output_plain_address(output, address);
    output_end_style(output, STYLE_ADDRESS);
}
