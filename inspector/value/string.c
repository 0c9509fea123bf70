// Characters and strings, narrow and wide.

#include <inttypes.h>

#include "value/printer.h"

enum {
    TYPEDEF_LIMIT = 32,
    LAST_CODE_POINT = 0x10ffff,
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

static void append_wide(struct text *out, uint32_t code, char quote)
{
    uint8_t bytes[4] = {code};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = 1; i < size; i++)
        bytes[i] = 0x80 | (code >> 6 * (size - 1 - i) & 0x3f);
    if (size > 1)
        bytes[0] = 0xff00 >> size | code >> 6 * (size - 1);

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

static void append_quoted(struct text *out, const struct text *units, unsigned width)
{
    text_append_char(out, '"');
    if (width == 1)
        text_append_escaped(out, text_string(units), units->length, '"');
    for (size_t i = 0; width > 1 && i < units->length / width; i++) {
        uint32_t code = unit_at(units, width, i), next = unit_at(units, width, i + 1);
        if (width == 2 && code >> 10 == 0xd800 >> 10 && next >> 10 == 0xdc00 >> 10) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            i++;
        }
        append_wide(out, code, '"');
    }
    text_append_char(out, '"');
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
static enum object_status read_units(struct printer *printer, struct object first, unsigned width,
                                     uint64_t count, bool stop_at_nul, struct text *units)
{
    for (uint64_t i = 0; i < count; i++) {
        uint32_t unit = 0;
        enum object_status status =
            object_read(printer->target, object_part(first, NULL, i * width), &unit, width);
        if (status != OBJECT_KNOWN || (stop_at_nul && unit == 0))
            return status;
        text_append_bytes(units, &unit, width);
    }
    return OBJECT_KNOWN;
}

// Prints what was read, and then why there is no more, if that is so.
static void print_units(struct printer *printer, const struct text *units, unsigned width,
                        enum object_status status)
{
    if (status == OBJECT_KNOWN || units->length > 0)
        append_quoted(printer->out, units, width);
    if (status != OBJECT_KNOWN && units->length > 0)
        text_append(printer->out, "... ");
    if (status != OBJECT_KNOWN)
        text_append(printer->out, missing_text(status));
}

void print_counted_string(struct printer *printer, struct object first, unsigned width,
                          uint64_t count)
{
    SCOPED(text_deinit) struct text units = {0};
    uint64_t shown = min_u64(count, printer->limits.characters);
    enum object_status status = read_units(printer, first, width, shown, false, &units);
    print_units(printer, &units, width, status);
    if (status == OBJECT_KNOWN && shown < count)
        text_format(printer->out, "... <%" PRIu64 " in all>", count);
}

void print_terminated_string(struct printer *printer, uint64_t address, unsigned width)
{
    SCOPED(text_deinit) struct text units = {0};
    size_t limit = printer->limits.characters;
    enum object_status status =
        read_units(printer, object_at(NULL, address), width, limit + 1, true, &units);
    bool is_cut = units.length > limit * width;
    text_truncate(&units, limit * width);
    print_units(printer, &units, width, status);
    if (is_cut)
        text_append(printer->out, "...");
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
void print_character_array(struct printer *printer, struct object first, unsigned width,
                           uint64_t count)
{
    SCOPED(text_deinit) struct text units = {0};
    uint64_t limit = printer->limits.characters;
    enum object_status status =
        read_units(printer, first, width, min_u64(count, limit + 1), false, &units);
    size_t read = units.length / width, length = 0;
    while (length < read && unit_at(&units, width, length) != 0)
        length++;
    if (length < read && is_text(&units, width, length)) {
        status = OBJECT_KNOWN;
    } else {
        length = read;
        while (status == OBJECT_KNOWN && length > 0 && unit_at(&units, width, length - 1) == 0)
            length--;
    }
    text_truncate(&units, min_u64(length, limit) * width);
    print_units(printer, &units, width, status);
    if (length > limit)
        text_format(printer->out, "... <%" PRIu64 " in all>", count);
}
