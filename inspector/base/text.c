#include "base/text.h"

#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "base/alloc.h"

void text_deinit(struct text *text)
{
    free(text->chars);
    *text = (struct text){0};
}

static void reserve(struct text *text, size_t extra)
{
    if (text->chars && text->length + extra < text->capacity)
        return;
    text->capacity = max_u64(text->length + extra + 64, text->capacity * 2);
    text->chars = must_resize(text->chars, text->capacity, 1);
}

void text_append_bytes(struct text *text, const void *bytes, size_t size)
{
    reserve(text, size);
    if (size > 0)
        memcpy(text->chars + text->length, bytes, size);
    text->length += size;
    text->chars[text->length] = '\0';
}

void text_append(struct text *text, const char *string)
{
    text_append_bytes(text, string, strlen(string));
}

void text_append_char(struct text *text, char character)
{
    text_append_bytes(text, &character, 1);
}

void text_vformat(struct text *text, const char *format, va_list arguments)
{
    reserve(text, 0);
    va_list again;
    va_copy(again, arguments);
    size_t room = text->capacity - text->length;
    int size = vsnprintf(text->chars + text->length, room, format, arguments);
    if (size > 0 && (size_t)size >= room) {
        reserve(text, (size_t)size);
        vsnprintf(text->chars + text->length, (size_t)size + 1, format, again);
    }
    va_end(again);
    text->length += size > 0 ? (size_t)size : 0;
    text->chars[text->length] = '\0';
}

void text_format(struct text *text, const char *format, ...)
{
    text_format_rest(text, format);
}

void text_truncate(struct text *text, size_t length)
{
    if (length >= text->length)
        return;
    text->length = length;
    text->chars[length] = '\0';
}

static locale_t utf8_locale;

static void load_utf8_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

// These would let a string from the target reorder the text around it.
static bool changes_direction(wchar_t character)
{
    return (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

size_t decode_character(const void *bytes, size_t size, uint32_t *out, bool *is_printable)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8_locale);
    locale_t previous = uselocale(utf8_locale);
    wchar_t character = 0;
    size_t length = max_u64(mbrtowc(&character, bytes, size, &(mbstate_t){0}), 1);
    bool is_valid = length <= size && character <= 0x10ffff;
    *is_printable = is_valid && iswprint((wint_t)character) && !changes_direction(character);
    uselocale(previous);
    *out = (uint32_t)character;
    return is_valid ? length : 0;
}

size_t printable_length(const void *bytes, size_t size)
{
    unsigned char first = size > 0 ? *(const unsigned char *)bytes : 0;
    if (first < 0x80)
        return first >= ' ' && first != 0x7f;
    uint32_t character;
    bool is_printable;
    size_t length = decode_character(bytes, size, &character, &is_printable);
    return is_printable ? length : 0;
}

static void append_escape(struct text *text, unsigned char byte)
{
    static const char named[] = "\a\b\f\n\r\t\v";
    const char *found = byte ? strchr(named, byte) : NULL;
    if (found)
        text_format(text, "\\%c", "abfnrtv"[found - named]);
    else
        text_format(text, "\\%03o", byte);
}

void text_append_escaped(struct text *text, const void *bytes, size_t size, char quote)
{
    const char *next = bytes, *end = next + size, *plain = next;
    while (next < end) {
        size_t length = printable_length(next, (size_t)(end - next));
        if (length > 0 && !(quote && (*next == quote || *next == '\\'))) {
            next += length;
            continue;
        }
        text_append_bytes(text, plain, (size_t)(next - plain));
        if (length > 0)
            text_format(text, "\\%c", *next);
        else
            append_escape(text, (unsigned char)*next);
        plain = ++next;
    }
    text_append_bytes(text, plain, (size_t)(end - plain));
}

bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(string + length - suffix_length, suffix) == 0;
}

bool same_string(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

size_t count_characters(const char *string)
{
    size_t count = 0;
    for (; *string; string++)
        count += (*string & 0xc0) != 0x80;
    return count;
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void format_signal(int number, struct text *out)
{
    const char *name = sigabbrev_np(number);
    if (name)
        text_format(out, "SIG%s", name);
    else
        text_format(out, "signal %d", number);
}
