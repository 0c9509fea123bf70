#include "analysis/doctor/source_lines.h"

#include <ctype.h>

enum {
    LINE_LIMIT = 160
};

struct slice {
    const char *next, *end;
};

// From the start of a line to the end of the file; empty if there is no such line.
static struct slice from_line(struct debuginfo *debuginfo, const char *file, int line)
{
    size_t size = 0;
    const char *text = file && line > 0 ? debuginfo_source_text(debuginfo, file, &size) : NULL;
    if (!text)
        return (struct slice){0};
    const char *end = text + size;
    for (; line > 1; line--, text++)
        if (!(text = memchr(text, '\n', (size_t)(end - text))))
            return (struct slice){0};
    return (struct slice){text, end};
}

static size_t indentation(struct slice line)
{
    const char *at = line.next;
    while (at < line.end && (*at == ' ' || *at == '\t'))
        at++;
    return (size_t)(at - line.next);
}

bool source_line(struct debuginfo *debuginfo, struct source_place place, struct text *out)
{
    struct slice rest = from_line(debuginfo, place.file, place.line);
    if (!rest.next)
        return false;
    rest.next += indentation(rest);
    const char *end = rest.next;
    while (end < rest.end && *end != '\n' && *end != '\r' && *end != '\0' &&
           (end - rest.next < LINE_LIMIT || (*end & 0xc0) == 0x80))
        end++;
    for (const char *at = rest.next; at < end; at++)
        text_append_char(out, *at == '\t' ? ' ' : *at);
    if (end - rest.next >= LINE_LIMIT)
        text_append(out, "...");
    return end != rest.next;
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static bool is_at(struct slice text, const char *part)
{
    return (size_t)(text.end - text.next) >= strlen(part) &&
           memcmp(text.next, part, strlen(part)) == 0;
}

static void skip_past(struct slice *text, const char *closer)
{
    while (text->next < text->end && !is_at(*text, closer))
        text->next += *text->next == '\\' && text->next + 1 < text->end ? 2 : 1;
    text->next += is_at(*text, closer) ? strlen(closer) : 0;
}

// Steps over a comment, a string, a word or one other character.
static void skip_token(struct slice *text)
{
    const char *closer = is_at(*text, "//")   ? "\n"
                         : is_at(*text, "/*") ? "*/"
                         : is_at(*text, "\"") ? "\""
                                              : NULL;
    bool is_word = is_word_character(*text->next++);
    if (closer)
        skip_past(text, closer);
    while (is_word && text->next < text->end && is_word_character(*text->next))
        text->next++;
}

// A function ends with a brace that is indented no further than its first line.
static bool ends_function(struct slice line, size_t function_indentation)
{
    size_t spaces = indentation(line);
    return spaces <= function_indentation &&
           is_at((struct slice){line.next + spaces, line.end}, "}");
}

bool source_reads_after(struct debuginfo *debuginfo, struct source_place function,
                        struct source_place place, const char *name)
{
    size_t margin = indentation(from_line(debuginfo, function.file, function.line));
    struct slice text = from_line(debuginfo, place.file, place.line > 0 ? place.line + 1 : 0);
    for (bool starts_line = true; text.next < text.end;) {
        if (starts_line && ends_function(text, margin))
            break;
        const char *token = text.next;
        skip_token(&text);
        starts_line = text.next[-1] == '\n';
        if ((size_t)(text.next - token) != strlen(name) || memcmp(token, name, strlen(name)) != 0)
            continue;
        text.next += indentation(text);
        return !is_at(text, "=") || is_at(text, "==");
    }
    return false;
}
