// Characters and strings, narrow and wide.

#include <inttypes.h>

#include "value/printer.h"

enum {
    TYPEDEF_LIMIT = 32,
    LAST_CODE_POINT = 0x10ffff,
    NUL_RUN = 8,              // this many NULs in a row are given by their count
    NUL_SEARCH_LIMIT = 65536, // characters read beyond those shown, in case they are NULs
};

unsigned character_width(const struct type *type)
{
    // In C the wide characters are typedefs of integers, and int8_t is one of a character.
    for (int i = 0; i < TYPEDEF_LIMIT; i++, type = type_target(type)) {
        const char *name = type->name ? type->name : "";
        if (ends_with(name, "int8_t") || same_string(name, "u8") || same_string(name, "__u8"))
            return 0;
        if (type->kind == TYPE_CHARACTER || same_string(name, "wchar_t") ||
            same_string(name, "char16_t") || same_string(name, "char32_t"))
            return type_size(type) <= 4 && type_size(type) != 3 ? type_size(type) : 0;
        if (type->kind != TYPE_TYPEDEF && type->kind != TYPE_QUALIFIED)
            break;
    }
    return 0;
}

static size_t encode_utf8(uint32_t code, uint8_t bytes[4])
{
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = 1; i < size; i++)
        bytes[i] = 0x80 | (code >> 6 * (size - 1 - i) & 0x3f);
    bytes[0] = size == 1 ? code : 0xff00 >> size | code >> 6 * (size - 1);
    return size;
}

static void append_wide(struct text *out, uint32_t code, char quote)
{
    uint8_t bytes[4];
    size_t size = encode_utf8(code, bytes);
    if (size == 1 || (code <= LAST_CODE_POINT && printable_length(bytes, size) == size))
        text_append_escaped(out, bytes, size, quote);
    else if (code <= UINT16_MAX)
        text_format(out, "\\u%04" PRIx32, code);
    else
        text_format(out, "\\U%08" PRIx32, code);
}

static uint32_t unit_at(const struct text *units, unsigned width, size_t index)
{
    uint32_t unit = 0;
    if ((index + 1) * width <= units->length)
        memcpy(&unit, units->chars + index * width, width);
    return unit;
}

// The character at an index, which it moves on. In UTF-16 that may take two units.
static uint32_t next_wide(const struct text *units, unsigned width, size_t *index)
{
    uint32_t code = unit_at(units, width, (*index)++), next = unit_at(units, width, *index);
    if (width != 2 || code >> 10 != 0xd800 >> 10 || next >> 10 != 0xdc00 >> 10)
        return code;
    ++*index;
    return 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
}

void print_character(struct printer *printer, uint32_t character, unsigned width)
{
    text_append_char(printer->out, '\'');
    if (width == 1)
        text_append_escaped(printer->out, &(uint8_t){character}, 1, '\'');
    else
        append_wide(printer->out, character, '\'');
    text_append_char(printer->out, '\'');
}

// Reads characters until one is not known, or, if so asked, is a NUL, which is left out.
static enum object_status read_units(struct target *target, struct object first, unsigned width,
                                     uint64_t count, bool stop_at_nul, struct text *units)
{
    uint8_t block[256];
    for (uint64_t i = 0, step = stop_at_nul ? 1 : sizeof(block) / width; i < count;) {
        size_t size = min_u64(step, count - i) * width;
        enum object_status status =
            object_read(target, object_part(first, NULL, i * width), block, size);
        if (status != OBJECT_KNOWN && step > 1) {
            step = 1; // to find where the known part ends
            continue;
        }
        if (status != OBJECT_KNOWN || (stop_at_nul && !memcmp(block, &(uint32_t){0}, width)))
            return status;
        text_append_bytes(units, block, size);
        i += step;
    }
    return OBJECT_KNOWN;
}

static bool is_text(const struct text *units, unsigned width, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t unit = unit_at(units, width, i);
        size_t length =
            width == 1 && unit > INT8_MAX ? printable_length(units->chars + i, count - i) : 1;
        if (length == 0 || (unit < ' ' && !(unit >= '\a' && unit <= '\r') && unit != '\033'))
            return false;
        i += length - 1;
    }
    return count > 0;
}

// What follows the NUL after some text is left over. In any other bytes a NUL is data.
static enum object_status trim_buffer(struct text *units, unsigned width, bool is_whole,
                                      enum object_status status)
{
    size_t read = units->length / width, length = 0;
    while (length < read && unit_at(units, width, length) != 0)
        length++;
    if (length < read && is_text(units, width, length)) {
        status = OBJECT_KNOWN;
    } else {
        length = read;
        while (status == OBJECT_KNOWN && length > 0 && unit_at(units, width, length - 1) == 0)
            length--;
        length = is_whole || length == 0 ? length : read;
    }
    text_truncate(units, length * width);
    return status;
}

static struct string_reading read_string(struct target *target, const struct content *string,
                                         uint64_t limit, struct text *units)
{
    bool is_terminated = string->extent == STRING_TERMINATED;
    uint64_t count = is_terminated ? limit + 1 : min_u64(string->count, limit + 1);
    enum object_status status =
        read_units(target, string->object, string->width, count, is_terminated, units);
    if (string->extent == STRING_IN_BUFFER)
        status = trim_buffer(units, string->width, count == string->count, status);
    bool is_cut = units->length > limit * string->width;
    if (is_cut)
        text_truncate(units, limit * string->width);
    return (struct string_reading){status, is_cut};
}

struct string_reading string_read(struct target *target, const struct content *content,
                                  uint64_t limit, struct text *out)
{
    if (content->width == 1 && out->length == 0)
        return read_string(target, content, limit, out);
    SCOPED(text_deinit) struct text units = {0};
    struct string_reading reading = read_string(target, content, limit, &units);
    for (size_t i = 0; i < units.length / content->width;) {
        uint32_t code = next_wide(&units, content->width, &i);
        uint8_t bytes[4] = {code};
        text_append_bytes(out, bytes, content->width == 1 ? 1 : encode_utf8(code, bytes));
    }
    return reading;
}

static void print_quoted(struct printer *printer, const struct text *units, unsigned width,
                         size_t start, size_t end)
{
    text_append_char(printer->out, '"');
    print_mark(printer, BREAK_QUOTE);
    if (width == 1)
        text_append_escaped(printer->out, text_string(units) + start, end - start, '"');
    while (width > 1 && start < end)
        append_wide(printer->out, next_wide(units, width, &start), '"');
    print_mark(printer, BREAK_UNQUOTE);
    text_append_char(printer->out, '"');
}

static size_t count_nuls(const struct text *units, unsigned width, size_t start)
{
    size_t end = start;
    while (end < units->length / width && unit_at(units, width, end) == 0)
        end++;
    return end - start;
}

// Text and long runs of NULs in turn. Returns how many characters it had room for.
static size_t print_pieces(struct printer *printer, const struct text *units, unsigned width)
{
    size_t count = units->length / width, at = 0;
    for (size_t room = printer->limits.characters; at < count && room > 0;) {
        text_append(printer->out, at > 0 ? " " : "");
        size_t nuls = count_nuls(units, width, at), end = at;
        if (nuls >= NUL_RUN) {
            text_format(printer->out, "<%zu NULs>", nuls);
            at += nuls;
            room -= min_u64(room, NUL_RUN);
            continue;
        }
        while (end < count && end - at < room && count_nuls(units, width, end) < NUL_RUN)
            end++;
        print_quoted(printer, units, width, at, end);
        room -= end - at;
        at = end;
    }
    return at;
}

void print_string(struct printer *printer, const struct content *content)
{
    SCOPED(text_deinit) struct text units = {0};
    bool is_terminated = content->extent == STRING_TERMINATED;
    uint64_t limit = printer->limits.characters;
    struct string_reading reading = read_string(printer->target, content, limit, &units);
    if (reading.is_cut && memmem(text_string(&units), units.length, &(uint64_t){0}, NUL_RUN)) {
        text_truncate(&units, 0);
        reading = read_string(printer->target, content, limit + NUL_SEARCH_LIMIT, &units);
        printer->steps += units.length / KIB;
    }
    if (units.length == 0) {
        text_append(printer->out,
                    reading.status == OBJECT_KNOWN ? "\"\"" : missing_text(reading.status));
        return;
    }
    bool is_cut = print_pieces(printer, &units, content->width) < units.length / content->width ||
                  reading.is_cut;
    if (is_cut && is_terminated)
        text_append(printer->out, "...");
    else if (is_cut)
        text_format(printer->out, "... <%" PRIu64 " in all>", content->count);
    else if (reading.status != OBJECT_KNOWN)
        text_format(printer->out, "... %s", missing_text(reading.status));
}
