#include "analysis/summary/json_stream.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"

enum {
    BLOCK_SIZE = 64 * KIB,
    LOOK_AHEAD = 4 * KIB, // so that no number is cut in two
};

static uint64_t count_lines(const char *bytes, size_t size)
{
    uint64_t count = 0;
    for (const char *at = bytes; size > 0 && (at = memchr(at, '\n', size - (size_t)(at - bytes)));
         at++)
        count++;
    return count;
}

static void decode(struct json_stream *stream, char *bytes, size_t size)
{
    char decoded[2 * BLOCK_SIZE], *next = decoded;
    size_t room = sizeof(decoded);
    iconv(stream->decoder, &bytes, &size, &next, &room);
    text_append_bytes(&stream->window, decoded, sizeof(decoded) - room);
    // Only a character that the block cut in two may be left.
    if (size >= sizeof(stream->undecoded)) {
        stream->read_error = EILSEQ;
        stream->has_ended = true;
    } else {
        memcpy(stream->undecoded, bytes, stream->undecoded_size = size);
    }
}

static void read_block(struct json_stream *stream)
{
    char block[BLOCK_SIZE];
    size_t kept = stream->undecoded_size;
    memcpy(block, stream->undecoded, kept);
    size_t size = fread(block + kept, 1, sizeof(block) - kept, stream->file);
    stream->read_error = ferror(stream->file) ? errno : 0;
    stream->has_ended = size < sizeof(block) - kept;
    if (stream->bytes_read == 0 && size >= 2 &&
        (memcmp(block, "\xff\xfe", 2) == 0 || memcmp(block, "\xfe\xff", 2) == 0)) {
        iconv_t decoder = iconv_open("UTF-8", "UTF-16");
        stream->decoder = (intptr_t)decoder == -1 ? NULL : decoder;
    }
    stream->bytes_read += size;
    if (stream->decoder)
        decode(stream, block, kept + size);
    else
        text_append_bytes(&stream->window, block, size);
}

static size_t available(const struct json_stream *stream)
{
    return stream->window.length - stream->position;
}

static void fill(struct json_stream *stream, size_t wanted)
{
    if (available(stream) >= wanted || stream->has_ended)
        return;
    struct text *window = &stream->window;
    if (stream->position > 0) {
        stream->line += count_lines(window->chars, stream->position);
        memmove(window->chars, window->chars + stream->position, available(stream));
        text_truncate(window, available(stream));
        stream->position = 0;
    }
    while (available(stream) < wanted && !stream->has_ended)
        read_block(stream);
}

struct error *json_stream_open(struct json_stream *stream, const char *path)
{
    *stream = (struct json_stream){.path = path, .file = fopen(path, "rbe"), .line = 1};
    if (stream->file)
        fill(stream, LOOK_AHEAD);
    if (!stream->file || stream->read_error)
        return error_new("cannot read %s: %s; give a core, or a file saved from `coro list --json`",
                         path, strerror(stream->file ? stream->read_error : errno));
    if (starts_with(text_string(&stream->window), "\uFEFF"))
        stream->position = strlen("\uFEFF");
    return NULL;
}

void json_stream_close(struct json_stream *stream)
{
    if (stream->file)
        fclose(stream->file);
    if (stream->decoder)
        iconv_close(stream->decoder);
    text_deinit(&stream->window);
}

int json_stream_peek(struct json_stream *stream)
{
    for (;; stream->position++) {
        fill(stream, LOOK_AHEAD);
        if (available(stream) == 0)
            return EOF;
        unsigned char next = (unsigned char)stream->window.chars[stream->position];
        if (next != ' ' && next != '\n' && next != '\r' && next != '\t')
            return next;
    }
}

bool json_stream_take(struct json_stream *stream, char character)
{
    bool is_next = json_stream_peek(stream) == character;
    stream->position += is_next;
    return is_next;
}

struct error *json_stream_value(struct json_stream *stream, json_t **out)
{
    json_stream_peek(stream);
    json_error_t fault;
    while (
        !(*out = json_loadb(text_string(&stream->window) + stream->position, available(stream),
                            JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &fault))) {
        // Where the window ends, the fault may be only that it does.
        bool is_at_end = (size_t)fault.position + LOOK_AHEAD > available(stream);
        if (is_at_end && available(stream) > JSON_VALUE_LIMIT)
            return json_stream_error(stream, "a value here is longer than the limit of 32 MiB");
        if (!is_at_end || stream->has_ended) {
            stream->position += min_u64((size_t)fault.position, available(stream));
            bool is_cut = json_error_code(&fault) == json_error_premature_end_of_input;
            return json_stream_error(stream, is_cut ? "it is cut short" : fault.text);
        }
        fill(stream, min_u64(2 * available(stream), JSON_VALUE_LIMIT + 1));
    }
    stream->position += (size_t)fault.position;
    return NULL;
}

struct error *json_stream_error(const struct json_stream *stream, const char *problem)
{
    return error_new("%s, line %" PRIu64 ": %s; save it again with `coro list --json`",
                     stream->path,
                     stream->line + count_lines(stream->window.chars, stream->position),
                     stream->read_error ? strerror(stream->read_error) : problem);
}
