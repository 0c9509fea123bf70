#include "report/source_line.h"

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
