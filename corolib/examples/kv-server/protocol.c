#include "protocol.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALL_BUFFER = 256,
    LARGE_BUFFER = 64 << 10,
    DIGIT_LIMIT = 18,
};

bool buffer_reserve(struct buffer *buffer, size_t extra)
{
    size_t capacity = buffer->capacity ? buffer->capacity : SMALL_BUFFER;
    while (capacity - buffer->size < extra)
        capacity *= 2;
    if (capacity > buffer->capacity && !buffer->failed) {
        char *bytes = realloc(buffer->bytes, capacity);
        if (bytes)
            *buffer = (struct buffer){bytes, buffer->size, capacity};
        else
            buffer->failed = true;
    }
    return !buffer->failed;
}

void buffer_drop(struct buffer *buffer, size_t count)
{
    buffer->size -= count;
    if (buffer->size > 0) {
        memmove(buffer->bytes, buffer->bytes + count, buffer->size);
    } else if (buffer->capacity > LARGE_BUFFER) {
        free(buffer->bytes);
        *buffer = (struct buffer){.failed = buffer->failed};
    }
}

static void append(struct buffer *buffer, const char *bytes, size_t size)
{
    if (!buffer_reserve(buffer, size))
        return;
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
}

struct parser {
    char *next, *end;
    struct request *request;
};

static bool complain(struct parser *parser, const char *complaint)
{
    parser->request->complaint = complaint;
    return false;
}

static bool add_word(struct parser *parser, char *text, size_t size)
{
    struct request *request = parser->request;
    if (request->count == request->capacity) {
        size_t capacity = request->capacity ? 2 * request->capacity : 4;
        struct word *words = realloc(request->words, capacity * sizeof *words);
        if (!words)
            return complain(parser, "ERR out of memory");
        request->words = words;
        request->capacity = capacity;
    }
    request->words[request->count++] = (struct word){text, size};
    return true;
}

static bool parse_line_end(struct parser *parser, const char *complaint)
{
    for (const char *expected = "\r\n"; *expected; expected++) {
        if (parser->next == parser->end)
            return false;
        if (*parser->next++ != *expected)
            return complain(parser, complaint);
    }
    return true;
}

// A line such as "$5", from its first digit.
static bool parse_length(struct parser *parser, size_t limit, const char *complaint, size_t *out)
{
    const char *first = parser->next;
    for (*out = 0; parser->next < parser->end && *parser->next >= '0' && *parser->next <= '9';) {
        *out = *out * 10 + (size_t)(*parser->next++ - '0');
        if (*out > limit || parser->next - first > DIGIT_LIMIT)
            return complain(parser, complaint);
    }
    if (parser->next == first && first < parser->end)
        return complain(parser, complaint);
    return parse_line_end(parser, complaint);
}

static bool parse_array(struct parser *parser)
{
    const char *start = parser->next++;
    size_t count, size;
    if (!parse_length(parser, ARGUMENT_LIMIT, "ERR Protocol error: invalid multibulk length",
                      &count))
        return false;
    while (count--) {
        if (parser->next == parser->end)
            return false;
        if (*parser->next++ != '$')
            return complain(parser, "ERR Protocol error: expected '$'");
        if (!parse_length(parser, REQUEST_SIZE_LIMIT, "ERR Protocol error: invalid bulk length",
                          &size))
            return false;
        if ((size_t)(parser->next - start) + size > REQUEST_SIZE_LIMIT)
            return complain(parser, "ERR Protocol error: request too large");
        if (size > (size_t)(parser->end - parser->next) || !add_word(parser, parser->next, size))
            return false;
        parser->next += size;
        if (!parse_line_end(parser, "ERR Protocol error: a bulk string is longer than it says"))
            return false;
    }
    return true;
}

// Words between blanks, as one types them into telnet.
static bool parse_inline(struct parser *parser)
{
    size_t available = (size_t)(parser->end - parser->next);
    char *end =
        memchr(parser->next, '\n', available < INLINE_SIZE_LIMIT ? available : INLINE_SIZE_LIMIT);
    if (!end)
        return available >= INLINE_SIZE_LIMIT &&
               complain(parser, "ERR Protocol error: too big inline request");
    for (char *word = parser->next; parser->next <= end; parser->next++) {
        if (parser->next < end && *parser->next != ' ' && *parser->next != '\t' &&
            *parser->next != '\r')
            continue;
        if (parser->next > word && !add_word(parser, word, (size_t)(parser->next - word)))
            return false;
        word = parser->next + 1;
    }
    return true;
}

size_t parse_request(char *bytes, size_t size, struct request *request)
{
    struct parser parser = {bytes, bytes + size, request};
    request->count = 0;
    if (size == 0 || !(*bytes == '*' ? parse_array(&parser) : parse_inline(&parser)))
        return 0;
    for (size_t i = 0; i < request->count; i++)
        request->words[i].text[request->words[i].size] = '\0';
    return (size_t)(parser.next - bytes);
}

void reply_line(struct buffer *out, char type, const char *text)
{
    append(out, &type, 1);
    append(out, text, strlen(text));
    append(out, "\r\n", 2);
}

void reply_number(struct buffer *out, char type, long long number)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", number);
    reply_line(out, type, digits);
}

void reply_word(struct buffer *out, struct word word)
{
    reply_number(out, '$', (long long)word.size);
    append(out, word.text, word.size);
    append(out, "\r\n", 2);
}
